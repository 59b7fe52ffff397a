#include "proto/kinds/redis.h"

#include "common/secret.h"
#include "common/template.h"
#include "proto/kinds/url.h"

static bool check_url(struct bytes text, struct error *err)
{
    struct url url;
    if (secret_is_reference(text))
        return true;
    if (!url_parse(text, &url, err))
        return false;
    if (!bytes_is_nocase(url.scheme, "redis"))
        return error_set(err, ERR_INVALID, "must start with redis://");
    struct bytes database = bytes_skip(url.path, 1);
    bool is_number = database.len < 10;
    for (size_t i = 0; i < database.len; i++)
        is_number &= database.data[i] >= '0' && database.data[i] <= '9';
    return (is_number && !url.query.data) ||
           error_set(err, ERR_INVALID, "only a database's number may follow the host");
}

static bool check_argument(struct bytes text, struct error *err)
{
    return text.len <= TEMPLATE_MAX_LEN || error_set(err, ERR_INVALID, "an argument holds at most 64KB");
}

#define SERVER(...) FIELD(redis_server, __VA_ARGS__)

static const struct field server_fields[] = {
    SERVER(redis_type, .preset = "single", .fixed = true, .doc = "One server, without Sentinel or Cluster."),
    SERVER(server, .check = endpoint_check, .doc = "Address as host:port; the port is 6379 if left out."),
    SERVER(username, .doc = "A user of the server's ACL."),
    SERVER(password, .secret = true, .doc = "Sent with AUTH."),
    SERVER(database, .preset = "0", .max = INT32_MAX, .doc = "Chosen with SELECT."),
    SERVER(pool_size, .preset = "8", .min = 1, .max = 1024,
           .doc = "Most connections from one worker. An action uses one at a time."),
    {0},
};

#define OPTION(...) FIELD(redis_config, __VA_ARGS__)

static const struct field connector_fields[] = {
    OPTION(parameters, .fields = server_fields, .doc = "The server, and how to log in."),
    OPTION(url, .alias = "endpoint", .referable = true, .check = check_url,
           .doc = "Instead of parameters.server: redis://user:password@host:port/database."),
    OPTION(ssl, .fields = ssl_fields, .doc = "Must stay disabled."),
    OPTION(connect_timeout, .preset = "15s", .min = 1, .doc = "Longest wait for a connection and its login."),
    OPTION(request_timeout, .preset = "30s", .min = 1, .doc = "Longest wait for the replies to one batch."),
    {0},
};

#define PARAMETER(...) FIELD(redis_parameters, __VA_ARGS__)

static const struct field parameter_fields[] = {
    PARAMETER(command_template, .required = true, .min = 1, .max = 1024, .check = check_argument,
              .doc = "The command's name, then a template for each argument."),
    PARAMETER(redis_type, .preset = "single", .fixed = true, .doc = "The same as the connector's."),
    {0},
};

static bool check_connector(const void *loaded, struct error *err)
{
    const struct redis_config *config = loaded;
    if (!config->url == !config->parameters.server)
        return error_set(err, ERR_INVALID, "parameters.server: give either this or url");
    return !config->ssl.enable || error_set(err, ERR_INVALID, "ssl.enable: only false is accepted for redis");
}

/* After one of these, the connection no longer gives one reply to each row's command. */
static const char *const connection_commands[] = {
    "auth",       "client",    "discard",      "exec", "hello",       "monitor", "multi",
    "psubscribe", "psync",     "punsubscribe", "quit", "replconf",    "reset",   "select",
    "ssubscribe", "subscribe", "sunsubscribe", "sync", "unsubscribe", "watch",
};

static bool check_parameters(const void *loaded, struct error *err)
{
    const struct redis_parameters *parameters = loaded;
    struct bytes name = bytes_of(parameters->command_template.items[0]);
    if (!name.len || strpbrk(name.data, "$ "))
        return error_set(err, ERR_INVALID,
                         "parameters.command_template: the first item is the command's name alone, as in "
                         "[\"RPUSH\", \"readings\", \"${.}\"]");
    for (size_t i = 0; i < ARRAY_LEN(connection_commands); i++)
        if (bytes_is_nocase(name, connection_commands[i]))
            return error_set(err, ERR_INVALID,
                             "parameters.command_template: %s acts on the connection, not on data",
                             name.data);
    return true;
}

const struct kind redis_kind = {
    .names = CHOICES("redis"),
    .driver = "redis",
    .connector_fields = connector_fields,
    .connector_size = sizeof(struct redis_config),
    .parameter_fields = parameter_fields,
    .parameter_size = sizeof(struct redis_parameters),
    .check_connector = check_connector,
    .check_parameters = check_parameters,
    .ordered = true,
    .natural_batch = 1000,
};
