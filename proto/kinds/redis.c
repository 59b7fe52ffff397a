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
    if (!bytes_is_nocase(url.scheme, "redis") && !bytes_is_nocase(url.scheme, "rediss"))
        return error_set(err, ERR_INVALID, "must start with redis:// or rediss://");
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

static const char *const redis_types[] = {"single", "sentinel", "cluster", NULL};

#define SERVER(...) FIELD(redis_server, __VA_ARGS__)

static const struct field server_fields[] = {
    SERVER(redis_type, .choices = redis_types, .preset = "single", .doc = "How the servers are arranged."),
    SERVER(server, .alias = "servers", .check = endpoints_check,
           .doc = "Address as host:port. For sentinels or a cluster's nodes, several, with commas between."),
    SERVER(sentinel, .min = 1, .doc = "The name by which the sentinels know the master."),
    SERVER(sentinel_username, .doc = "A user of the sentinels' ACL."),
    SERVER(sentinel_password, .secret = true, .doc = "Sent to the sentinels with AUTH."),
    SERVER(username, .doc = "A user of the server's ACL."),
    SERVER(password, .secret = true, .doc = "Sent with AUTH."),
    SERVER(database, .preset = "0", .max = INT32_MAX, .doc = "Chosen with SELECT."),
    SERVER(pool_size, .preset = "8", .min = 1, .max = 1024,
           .doc = "Most connections from one worker to a server. An action uses one at a time."),
    {0},
};

#define OPTION(...) FIELD(redis_config, __VA_ARGS__)

static const struct field connector_fields[] = {
    OPTION(parameters, .fields = server_fields, .doc = "The server, and how to log in."),
    OPTION(url, .alias = "endpoint", .referable = true, .check = check_url,
           .doc = "Instead of parameters.server: redis://user:password@host:port/database."),
    OPTION(ssl, .fields = ssl_fields, .doc = "TLS to every server. A rediss:// URL turns it on too."),
    OPTION(connect_timeout, .preset = "15s", .min = 1, .doc = "Longest wait for a connection and its login."),
    OPTION(request_timeout, .preset = "30s", .min = 1, .doc = "Longest wait for the replies to one batch."),
    {0},
};

#define PARAMETER(...) FIELD(redis_parameters, __VA_ARGS__)

static const struct field parameter_fields[] = {
    PARAMETER(command_template, .required = true, .min = 1, .max = 1024, .check = check_argument,
              .doc = "The command's name, then a template for each argument."),
    PARAMETER(redis_type, .choices = redis_types, .doc = "For exported actions; the connector's decides."),
    {0},
};

static bool check_connector(const void *loaded, struct error *err)
{
    const struct redis_config *config = loaded;
    if (!config->url == !config->parameters.server)
        return error_set(err, ERR_INVALID, "parameters.server: give either this or url");
    const struct redis_server *server = &config->parameters;
    if (server->redis_type == REDIS_SINGLE && server->server && strchr(server->server, ','))
        return error_set(err, ERR_INVALID, "parameters.redis_type: several servers need sentinel or cluster");
    if (server->redis_type == REDIS_SENTINEL
            ? !server->sentinel
            : server->sentinel || server->sentinel_username || server->sentinel_password)
        return error_set(err, ERR_INVALID,
                         "parameters.sentinel: is required with the redis_type sentinel, and only there");
    if (server->redis_type == REDIS_CLUSTER && server->database)
        return error_set(err, ERR_INVALID, "parameters.database: a cluster has only database 0");
    return ssl_check(&config->ssl, err);
}

/* After one of these, the connection no longer gives one reply to each row's command. */
static const char *const connection_commands[] = {
    "asking", "auth",       "client",    "discard",      "exec", "hello",       "monitor",
    "multi",  "psubscribe", "psync",     "punsubscribe", "quit", "replconf",    "reset",
    "select", "ssubscribe", "subscribe", "sunsubscribe", "sync", "unsubscribe", "watch",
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
    .natural_batch = 4000,
};
