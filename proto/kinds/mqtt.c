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
           .doc = "Without a clientid, the id is this and 12 hex digits."),
    OPTION(username, .max = UINT16_MAX, .doc = "Sent with CONNECT."),
    OPTION(password, .secret = true, .max = UINT16_MAX, .doc = "Sent with CONNECT."),
    OPTION(clean_start,
           .doc = "true or false. Left out, a session is kept if there is a source or a clientid."),
    OPTION(session_expiry_interval, .preset = "7d", .min = 1000, .max = INT32_MAX * 1000L,
           .doc = "With v5: how long the broker keeps that session while Weir is away."),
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

static bool check_prefix(struct bytes text, struct error *err)
{
    return !text.len || topic_check_name(text, err);
}

#define PARAMETER(...) FIELD(mqtt_parameters, __VA_ARGS__)

static const struct field parameter_fields[] = {
    PARAMETER(topic, .check = topic_check_name, .doc = "A template."),
    PARAMETER(topic_prefix, .check = check_prefix,
              .doc = "Goes before the topic; without one, before the message's own."),
    PARAMETER(qos, .preset = "1", .doc = "0, 1, 2, a placeholder, or keep for the message's own."),
    PARAMETER(retain, .preset = "false", .doc = "A boolean, a placeholder, or keep for the message's own."),
    PARAMETER(payload, .max = TEMPLATE_MAX_LEN, .doc = "A template. Without it the row is sent as it is."),
    {0},
};

static const struct field source_fields[] = {
    FIELD(mqtt_source, topic, .required = true, .check = topic_check_filter,
          .doc = "The filter to subscribe to."),
    FIELD(mqtt_source, qos, .preset = "1", .max = 2, .doc = "The highest QoS to receive at."),
    FIELD(mqtt_source, no_local, .preset = "true",
          .doc = "Leaves out what this connector's actions publish."),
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

bool mqtt_is_kept(struct value value)
{
    return bytes_is(value_bytes(value), "keep");
}

static bool varies(struct value value)
{
    return mqtt_is_template(value) || mqtt_is_kept(value);
}

static bool check_connector(const void *loaded, struct error *err)
{
    const struct mqtt_config *config = loaded;
    if (value_is_set(config->clean_start) && config->clean_start.type != VALUE_BOOL)
        return error_set(err, ERR_INVALID, "clean_start: expected true or false");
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
    if (!parameters->topic && !parameters->topic_prefix)
        return error_set(err, ERR_INVALID, "parameters.topic: is required, unless there is a topic_prefix");
    return ((varies(parameters->qos) || mqtt_read_qos(parameters->qos, &qos, err)) &&
            (varies(parameters->retain) || mqtt_read_retain(parameters->retain, &retain, err))) ||
           error_set(err, ERR_INVALID, "parameters.%s, or a placeholder", err->message);
}

const struct kind mqtt_kind = {
    .names = CHOICES("mqtt", "mqtt_bridge"),
    .driver = "mqtt",
    .connector_fields = connector_fields,
    .connector_size = sizeof(struct mqtt_config),
    .parameter_fields = parameter_fields,
    .parameter_size = sizeof(struct mqtt_parameters),
    .source_fields = source_fields,
    .source_size = sizeof(struct mqtt_source),
    .check_connector = check_connector,
    .check_parameters = check_parameters,
    .ordered = true,
    .exclusive = true,
    .natural_batch = 1000,
};
