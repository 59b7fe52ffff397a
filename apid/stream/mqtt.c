#include "apid/stream/mqtt.h"

#include "proto/local_broker.h"

struct broker {
    const char *server, *client_id, *username, *password;
    unsigned version;
};

static const struct field broker_fields[] = {
    FIELD(broker, server),
    FIELD_AS(broker, client_id, "clientId", .alias = "clientid"),
    FIELD_AS(broker, version, "protocolVersion", .choices = CHOICES("3.1", "3.1.1", "5", "4", "5.0"),
             .preset = "3.1.1"),
    FIELD(broker, username),
    FIELD(broker, password, .secret = true),
    {0},
};

/* Leaves the target empty for Weir's own broker. */
static bool take_broker(struct making *making)
{
    static const char *const versions[] = {"v3", "v4", "v5", "v4", "v5"};
    struct broker broker = {0};
    if (!take(making, broker_fields, &broker))
        return false;
    struct bytes server = bytes_of(broker.server), scheme = BYTES("tcp");
    if (bytes_contain(server, BYTES("://"))) {
        scheme = bytes_cut(&server, ':');
        server = bytes_skip(server, 2);
    }
    bool is_secure = is_one_of(scheme, CHOICES("ssl", "tls", "mqtts", "tcps"));
    if (!is_secure && !is_one_of(scheme, CHOICES("tcp", "mqtt")))
        return error_set(making->err, ERR_INVALID, "server: must start with tcp:// or ssl://");
    struct value ssl;
    if (!take_tls(making, is_secure, &ssl))
        return false;
    if (!broker.server || broker_is_local(making->node, bytes_of(broker.server)))
        return true;
    if (value_get(making->settings, "properties").len && strcmp(versions[broker.version], "v5") != 0)
        return error_set(making->err, ERR_INVALID, "properties: need protocolVersion 5");
    struct value address = value_string(bytes_cut(&server, '/'));
    *making->target = (struct sink_target){
        "mqtt",
        OBJECT(making->arena, {"server", address}, {"proto_ver", value_text(versions[broker.version])},
               {"clientid", value_text(broker.client_id)}, {"username", value_text(broker.username)},
               {"password", value_text(broker.password)}, {"ssl", ssl}),
        .address = address};
    return true;
}

bool make_mqtt_sink(struct making *making)
{
    if (!take_broker(making))
        return false;
    making->target->parameters = OBJECT(making->arena, {"topic", value_text("${topic}")});
    return true;
}

bool make_mqtt_source(struct making *making, struct value datasource)
{
    struct value qos = value_get(making->settings, "qos");
    pass_on(making, "qos", UNDEFINED);
    if (!take_broker(making))
        return false;
    /* Streams and sinks share named settings, and connections with one id would throw each other out. */
    struct value config = making->target->config, id = value_get(config, "clientid");
    making->target->config = value_with(
        making->arena, value_with(making->arena, config, "clientid", UNDEFINED), "clientid_prefix", id);
    making->target->parameters = OBJECT(making->arena, {"topic", datasource}, {"qos", qos});
    return datasource.len ||
           error_set(making->err, ERR_INVALID, "DATASOURCE: is required, to name the topic");
}
