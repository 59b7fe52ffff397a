#include "proto/kinds/mqtt.h"

#include "common/template.h"
#include "common/topic.h"
#include "proto/kinds/url.h"

#define OPTION(...) FIELD(mqtt_config, __VA_ARGS__)

static const struct field connector_fields[] = {
    OPTION(server, .required = true, .check = endpoint_check,
           .doc = "Address as host:port; the port is 1883 if left out, or 8883 with TLS."),
    OPTION(proto_ver, .choices = CHOICES("v3", "v4", "v5"), .preset = "v4", .doc = "MQTT 3.1, 3.1.1 or 5."),
    OPTION(clientid, .min = 1, .max = UINT16_MAX, .doc = "The whole client id."),
    OPTION(clientid_prefix, .preset = "weir", .max = 1024,
           .doc = "Without a clientid, the id is this and 12 random characters."),
    OPTION(username, .max = UINT16_MAX, .doc = "Sent with CONNECT."),
    OPTION(password, .secret = true, .max = UINT16_MAX, .doc = "Sent with CONNECT."),
    OPTION(clean_start, .preset = "true", .fixed = true,
           .doc = "The outbox sends again what was not acknowledged, so no session is kept."),
    OPTION(bridge_mode, .preset = "false", .doc = "Tells a Mosquitto that this is a bridge; not for v5."),
    OPTION(keepalive, .preset = "160s", .max = UINT16_MAX * 1000, .doc = "Time between pings; 0s for none."),
    OPTION(connect_timeout, .preset = "10s", .min = 1, .doc = "Longest wait for a connection and its login."),
    OPTION(retry_interval, .preset = "15s", .min = 1,
           .doc = "Longest wait for an acknowledgement, before connecting anew and sending again."),
    OPTION(max_inflight, .preset = "32", .min = 1, .max = UINT16_MAX,
           .doc = "Most messages at QoS 1 and 2 that are not yet acknowledged."),
    OPTION(pool_size, .preset = "8", .min = 1, .max = 1024,
           .doc = "Most connections. Weir uses one, to keep order."),
    OPTION(ssl, .fields = ssl_fields, .doc = "TLS."),
    {0},
};

#define PARAMETER(...) FIELD(mqtt_parameters, __VA_ARGS__)

static const struct field parameter_fields[] = {
    PARAMETER(topic, .required = true, .check = topic_check_name, .doc = "A template."),
    PARAMETER(qos, .preset = "1", .doc = "0, 1, 2 or a placeholder."),
    PARAMETER(retain, .preset = "false", .doc = "A boolean or a placeholder."),
    PARAMETER(payload, .max = TEMPLATE_MAX_LEN, .doc = "A template. Without it the row is sent as it is."),
    {0},
};

bool mqtt_read_qos(struct value value, uint8_t *qos, struct error *err)
{
    uint64_t number = value.type == VALUE_INT                        ? value.large
                      : value.type == VALUE_STRING && value.len == 1 ? (uint64_t)(value.chars[0] - '0')
                                                                     : UINT64_MAX;
    *qos = (uint8_t)number;
    return number <= 2 || error_set(err, ERR_INVALID, "qos: expected 0, 1 or 2");
}

bool mqtt_read_retain(struct value value, bool *retain, struct error *err)
{
    *retain = value_is_true(value) || bytes_is(value_bytes(value), "true");
    return *retain || value.type == VALUE_BOOL || bytes_is(value_bytes(value), "false") ||
           error_set(err, ERR_INVALID, "retain: expected true or false");
}

bool mqtt_is_template(struct value value)
{
    return bytes_contain(value_bytes(value), BYTES("${"));
}

static bool check_connector(const void *loaded, struct error *err)
{
    const struct mqtt_config *config = loaded;
    if (config->proto_ver == PROTO_V5 && config->bridge_mode)
        return error_set(err, ERR_INVALID, "bridge_mode: MQTT 5 has no such mark");
    if (config->proto_ver != PROTO_V5 && config->password && *config->password && !config->username)
        return error_set(err, ERR_INVALID, "username: is required with a password, before MQTT 5");
    return ssl_check(&config->ssl, err);
}

static bool check_parameters(const void *loaded, struct error *err)
{
    const struct mqtt_parameters *parameters = loaded;
    uint8_t qos;
    bool retain;
    return ((mqtt_is_template(parameters->qos) || mqtt_read_qos(parameters->qos, &qos, err)) &&
            (mqtt_is_template(parameters->retain) || mqtt_read_retain(parameters->retain, &retain, err))) ||
           error_set(err, ERR_INVALID, "parameters.%s, or a placeholder", err->message);
}

const struct kind mqtt_kind = {
    .names = CHOICES("mqtt", "mqtt_bridge"),
    .driver = "mqtt",
    .connector_fields = connector_fields,
    .connector_size = sizeof(struct mqtt_config),
    .parameter_fields = parameter_fields,
    .parameter_size = sizeof(struct mqtt_parameters),
    .check_connector = check_connector,
    .check_parameters = check_parameters,
    .ordered = true,
    .exclusive = true,
    .natural_batch = 1000,
};
