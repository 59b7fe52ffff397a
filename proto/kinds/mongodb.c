#include "proto/kinds/mongodb.h"

#include "common/template.h"
#include "proto/kinds/url.h"

static bool check_database(struct bytes name, struct error *err)
{
    for (size_t i = 0; i < name.len; i++)
        if (strchr("/\\. \"$", name.data[i]))
            return error_set(err, ERR_INVALID, "may hold none of / \\ . \" $ and no space");
    return true;
}

bool mongodb_check_collection(struct bytes name, struct error *err)
{
    return (name.len && name.len <= 190 && bytes_are_utf8(name) && name.data[0] != '.' &&
            !bytes_contain(name, BYTES("$")) && !bytes_contain(name, BYTES("\0")) &&
            !bytes_start(name, BYTES("system."))) ||
           error_set(
               err, ERR_INVALID,
               "expected 1 to 190 bytes of text without $ or NUL, not starting with \".\" or \"system.\"");
}

static bool check_collection_template(struct bytes text, struct error *err)
{
    return bytes_contain(text, BYTES("${")) || mongodb_check_collection(text, err);
}

#define SERVERS(...) FIELD(mongodb_servers, __VA_ARGS__)

static const struct field server_fields[] = {
    SERVERS(servers, .alias = "server", .required = true, .check = endpoints_check,
            .doc = "host:port, or several with commas; the port is 27017 if left out."),
    SERVERS(mongo_type, .choices = CHOICES("single", "rs", "sharded"), .preset = "single",
            .doc = "single writes to the very server that is named; the others discover the rest."),
    SERVERS(replica_set_name, .min = 1, .doc = "For rs: the set that the servers must belong to."),
    SERVERS(w_mode, .preset = "safe", .fixed = true, .doc = "A write waits for a majority's journals."),
    {0},
};

#define OPTION(...) FIELD(mongodb_config, __VA_ARGS__)

static const struct field connector_fields[] = {
    OPTION(parameters, .required = true, .fields = server_fields, .doc = "The servers."),
    OPTION(database, .required = true, .min = 1, .max = 63, .check = check_database, .doc = "The database."),
    OPTION(username, .min = 1, .doc = "Logs in with SCRAM."),
    OPTION(password, .secret = true, .doc = "The user's password."),
    OPTION(auth_source, .min = 1, .doc = "The database that holds the user, if it is another."),
    OPTION(srv_record, .preset = "false",
           .doc = "The one server is a name to look up, as in mongodb+srv://."),
    OPTION(ssl, .fields = ssl_fields, .doc = "TLS."),
    OPTION(pool_size, .preset = "8", .min = 1, .max = 64, .doc = "Most connections from one worker."),
    OPTION(connect_timeout, .preset = "15s", .min = 1, .max = INT32_MAX, .doc = "Longest wait to connect."),
    OPTION(request_timeout, .preset = "30s", .min = 1, .max = INT32_MAX,
           .doc = "Longest wait for one batch."),
    {0},
};

#define PARAMETER(...) FIELD(mongodb_parameters, __VA_ARGS__)

static const struct field parameter_fields[] = {
    PARAMETER(collection, .preset = "mqtt", .max = TEMPLATE_MAX_LEN, .check = check_collection_template,
              .doc = "A template."),
    PARAMETER(payload_template, .max = TEMPLATE_MAX_LEN,
              .doc = "A template of a JSON object. Without it the row is the document."),
    PARAMETER(date_fields, .max = 64, .doc = "Top-level fields whose Unix milliseconds are stored as dates."),
    {0},
};

static bool check_connector(const void *loaded, struct error *err)
{
    const struct mongodb_config *config = loaded;
    const struct mongodb_servers *given = &config->parameters;
    if (given->mongo_type == MONGO_SINGLE && !config->srv_record && strchr(given->servers, ','))
        return error_set(err, ERR_INVALID,
                         "parameters.mongo_type: must be rs or sharded for several servers");
    if (given->replica_set_name && given->mongo_type != MONGO_REPLICA_SET)
        return error_set(err, ERR_INVALID, "parameters.replica_set_name: needs the mongo_type rs");
    if (config->srv_record && strpbrk(given->servers, ",:"))
        return error_set(err, ERR_INVALID,
                         "parameters.servers: must be one name, without a port, for srv_record");
    if (config->password && *config->password && !config->username)
        return error_set(err, ERR_INVALID, "username: is required with a password");
    if (config->ssl.server_name_indication)
        return error_set(err, ERR_INVALID,
                         "ssl.server_name_indication: mongodb verifies each server's own name");
    return ssl_check(&config->ssl, err);
}

const struct kind mongodb_kind = {
    .names = CHOICES("mongodb"),
    .driver = "mongodb",
    .connector_fields = connector_fields,
    .connector_size = sizeof(struct mongodb_config),
    .parameter_fields = parameter_fields,
    .parameter_size = sizeof(struct mongodb_parameters),
    .check_connector = check_connector,
    .natural_batch = 1000,
};
