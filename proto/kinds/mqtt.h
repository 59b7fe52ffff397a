/* mqtt: the options of a connector to another MQTT broker, of its actions and of its sources. */
#pragma once

#include "proto/kind.h"
#include "proto/kinds/ssl.h"

struct mqtt_config {
    const char *server;
    enum mqtt_proto_ver { PROTO_V3, PROTO_V4, PROTO_V5 } proto_ver;
    const char *clientid, *clientid_prefix, *username, *password;
    struct value clean_start; /* a boolean, if it is given */
    bool bridge_mode;
    struct duration keepalive, connect_timeout, retry_interval, session_expiry_interval;
    int64_t max_inflight, pool_size;
    struct ssl_options ssl;
    const char *url, *topic_prefix; /* a flow's connection has these, and no .server */
};

struct mqtt_parameters {
    const char *topic, *topic_prefix, *payload;
    struct value qos, retain; /* each a constant, a template or "keep" */
};

struct mqtt_source {
    const char *topic;
    int64_t qos;
    bool no_local;
};

extern const struct kind mqtt_kind;

/* From a number, a boolean or their text. */
MUST_USE bool mqtt_read_qos(struct value value, uint8_t *qos, struct error *err);
MUST_USE bool mqtt_read_retain(struct value value, bool *retain, struct error *err);
bool mqtt_is_template(struct value value);
bool mqtt_is_kept(struct value value);
