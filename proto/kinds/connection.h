/* connection: what the outbound blocks of flows talk to. These kinds are not among a connector's, and a
 * worker connects them only to addresses that its guard allows. */
#pragma once

#include "common/buffer.h"
#include "proto/kind.h"
#include "proto/kinds/ssl.h"

struct login {
    enum login_type { LOGIN_NONE, LOGIN_BASIC, LOGIN_BEARER, LOGIN_HEADER, LOGIN_OAUTH2 } type;
    const char *username, *password, *token, *header_name, *value;
    const char *token_url, *client_id, *client_secret, *scope, *audience;
    enum client_auth { CLIENT_AUTH_BASIC, CLIENT_AUTH_BODY } client_auth;
};

/* Of all that speak HTTP. Each kind has keys only for the members that apply to it. */
struct http_connection {
    const char *url;
    struct ssl_options tls;
    struct texts allowed_hosts;
    struct login auth;

    int64_t version; /* of InfluxDB; 0 for the others */
    const char *org;

    const char *secret; /* of a webhook endpoint; NULL for the others */
    struct texts events;
    bool active;
};

/* Their names are flow_http and so on. flow_mqtt_kind loads a struct mqtt_config. */
extern const struct kind flow_http_kind, flow_influxdb_kind, flow_mqtt_kind, flow_webhook_kind;

const struct kind *connection_kind_find(struct bytes name); /* NULL if there is none */

#define WEBHOOK_EVENT "automation.message"
#define WEBHOOK_SECRET_PREFIX "whsec_"

/* Appends the key that an endpoint's secret stands for. */
MUST_USE bool webhook_secret_decode(struct bytes secret, struct buffer *key, struct error *err);

/* Whether a block may name this host: none, the URL's own, or one of .allowed_hosts. */
bool connection_allows_host(const struct http_connection *config, struct bytes host);
