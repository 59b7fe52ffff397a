#include "proto/kinds/connection.h"

#include "common/encode.h"
#include "common/secret.h"
#include "common/topic.h"
#include "proto/kinds/http.h"
#include "proto/kinds/mqtt.h"
#include "proto/kinds/url.h"

enum { LONGEST_URL = 2048, LONGEST_HOST = 253, SHORTEST_KEY = 24, LONGEST_KEY = 64 };

static bool check_url(struct bytes text, const char *plain, const char *secure, struct url *url,
                      struct error *err)
{
    if (!url_parse(text, url, err))
        return false;
    if (!bytes_is_nocase(url->scheme, plain) && !bytes_is_nocase(url->scheme, secure))
        return error_set(err, ERR_INVALID, "must start with %s:// or %s://", plain, secure);
    return !url->user.data ||
           error_set(err, ERR_INVALID, "cannot hold credentials; they have fields of their own");
}

static bool check_http_url(struct bytes text, struct error *err)
{
    struct url url;
    return secret_is_reference(text) || check_url(text, "http", "https", &url, err);
}

static bool check_mqtt_url(struct bytes text, struct error *err)
{
    struct url url;
    return check_url(text, "mqtt", "mqtts", &url, err) &&
           ((url.path.len <= 1 && !url.query.len) || error_set(err, ERR_INVALID, "cannot hold a path"));
}

static bool is_bare_host(struct bytes text)
{
    struct endpoint endpoint;
    struct error ignored;
    return text.len <= LONGEST_HOST && endpoint_parse(text, &endpoint, &ignored) && !endpoint.port;
}

static bool check_host_pattern(struct bytes text, struct error *err)
{
    return is_bare_host(bytes_skip(text, bytes_start(text, BYTES("*.")) ? 2 : 0)) ||
           error_set(err, ERR_INVALID,
                     "expected a host such as api.example.com or *.example.com, without a port");
}

bool connection_allows_host(const struct http_connection *config, struct bytes host)
{
    struct texts allowed = config->allowed_hosts;
    struct url url;
    struct error is_reference;
    if (!host.len ||
        (url_parse(bytes_of(config->url), &url, &is_reference) && bytes_equal(url.endpoint.host, host)))
        return true;
    for (size_t i = 0; i < allowed.count; i++) {
        bool is_wild = allowed.items[i][0] == '*';
        const char *end = allowed.items[i] + is_wild;
        size_t before = is_wild && host.len > strlen(end) ? host.len - strlen(end) : 0;
        if (is_wild == (before > 0) && bytes_is_nocase(bytes_skip(host, before), end))
            return is_bare_host(host);
    }
    return false;
}

bool webhook_secret_decode(struct bytes secret, struct buffer *key, struct error *err)
{
    struct bytes prefix = BYTES(WEBHOOK_SECRET_PREFIX);
    return (bytes_start(secret, prefix) && decode_base64(key, bytes_skip(secret, prefix.len)) &&
            key->len >= SHORTEST_KEY && key->len <= LONGEST_KEY) ||
           error_set(err, ERR_INVALID, "expected " WEBHOOK_SECRET_PREFIX " and the base64 of 24 to 64 bytes");
}

static bool check_secret(struct bytes text, struct error *err)
{
    SCOPED(buffer) key = {0};
    return secret_is_reference(text) || webhook_secret_decode(text, &key, err);
}

static bool check_event(struct bytes text, struct error *err)
{
    return bytes_is(text, WEBHOOK_EVENT) || error_set(err, ERR_INVALID, "the only event is " WEBHOOK_EVENT);
}

#define LOGIN(...) FIELD(login, __VA_ARGS__)

static const struct field login_fields[] = {
    LOGIN(type, .choices = CHOICES("none", "basic", "bearer", "header", "oauth2"), .preset = "none",
          .doc = "How requests log in."),
    LOGIN(username, .min = 1, .doc = "For basic."),
    LOGIN(password, .secret = true, .doc = "For basic."),
    LOGIN(token, .min = 1, .secret = true, .check = http_check_header_text, .doc = "For bearer."),
    LOGIN(header_name, .alias = "name", .check = http_check_header_name, .doc = "For header."),
    LOGIN(value, .min = 1, .secret = true, .check = http_check_header_text, .doc = "For header."),
    LOGIN(token_url, .max = LONGEST_URL, .referable = true, .check = check_http_url, .doc = "For oauth2."),
    LOGIN(client_id, .min = 1, .doc = "For oauth2."),
    LOGIN(client_secret, .min = 1, .secret = true, .doc = "For oauth2."),
    LOGIN(scope, .min = 1, .doc = "For oauth2, if the server wants one."),
    LOGIN(audience, .min = 1, .doc = "For oauth2, if the server wants one."),
    LOGIN(client_auth, .choices = CHOICES("basic", "body"), .preset = "basic",
          .doc = "For oauth2: where the token request carries the client's id and secret."),
    {0},
};

#define OPTION(...) FIELD(http_connection, __VA_ARGS__)
#define URL_OPTION(text) \
    OPTION(url, .required = true, .referable = true, .max = LONGEST_URL, .check = check_http_url, .doc = text)
#define TLS_OPTION OPTION(tls, .fields = ssl_fields, .doc = "For an https URL.")

static const struct field http_fields[] = {
    URL_OPTION("Scheme, host, port and base path."),
    OPTION(allowed_hosts, .max = 64, .check = check_host_pattern,
           .doc = "Other hosts that a block may name. *.example.com stands for all under that name."),
    OPTION(auth, .fields = login_fields, .doc = "Credentials."),
    TLS_OPTION,
    {0},
};

static const struct field influxdb_fields[] = {
    URL_OPTION("The server, as in https://influx.example.com:8086."),
    OPTION(version, .preset = "2", .min = 1, .max = 2, .doc = "Of the write API."),
    OPTION(org, .min = 1, .doc = "The organisation, for version 2."),
    FIELD_AS(http_connection, auth.token, "token", .min = 1, .secret = true, .check = http_check_header_text,
             .doc = "An API token."),
    FIELD_AS(http_connection, auth.username, "username", .min = 1, .doc = "In place of a token."),
    FIELD_AS(http_connection, auth.password, "password", .secret = true, .doc = "With a username."),
    TLS_OPTION,
    {0},
};

static const struct field webhook_fields[] = {
    URL_OPTION("Where deliveries are posted."),
    OPTION(events, .preset = "[\"" WEBHOOK_EVENT "\"]", .check = check_event, .doc = "What it is sent."),
    OPTION(active, .preset = "true", .doc = "While it is not, deliveries wait and no new one is made."),
    OPTION(secret, .required = true, .secret = true, .check = check_secret, .doc = "Signs each attempt."),
    TLS_OPTION,
    {0},
};

#define MQTT(...) FIELD(mqtt_config, __VA_ARGS__)

static const struct field mqtt_fields[] = {
    MQTT(url, .required = true, .max = LONGEST_URL, .check = check_mqtt_url,
         .doc = "mqtt://host:1883, or mqtts://host:8883 for TLS."),
    FIELD_AS(mqtt_config, clientid, "client_id", .min = 1, .max = UINT16_MAX,
             .doc = "Without it the id is weir and 12 random characters."),
    MQTT(username, .max = UINT16_MAX, .doc = "Sent with CONNECT."),
    MQTT(password, .secret = true, .max = UINT16_MAX, .doc = "Sent with CONNECT."),
    MQTT(topic_prefix, .max = 256, .check = topic_check_name,
         .doc = "What the ~ of a leading ~/ stands for."),
    MQTT(proto_ver, .choices = CHOICES("v3", "v4", "v5"), .preset = "v5",
         .doc = "MQTT 3.1, 3.1.1 or 5. Only 5 carries the idempotency key."),
    MQTT(keepalive, .preset = "60s", .max = UINT16_MAX * 1000, .doc = "Time between pings; 0s for none."),
    MQTT(max_inflight, .preset = "64", .min = 1, .max = UINT16_MAX,
         .doc = "Most messages at QoS 1 and 2 that are not yet acknowledged."),
    FIELD_AS(mqtt_config, ssl, "tls", .fields = ssl_fields, .doc = "For an mqtts URL."),
    {0},
};

static bool check_tls(const char *url, const struct ssl_options *tls, struct error *err)
{
    struct bytes rest = bytes_of(url), scheme = bytes_cut(&rest, ':');
    if (tls->enable && (bytes_is_nocase(scheme, "http") || bytes_is_nocase(scheme, "mqtt")))
        return error_set(err, ERR_INVALID, "tls.enable: needs a url that starts with %.*ss://", SHOW(scheme));
    return !tls->keyfile || tls->certfile ||
           error_set(err, ERR_INVALID, "tls.certfile: is required with keyfile");
}

static bool check_http(const void *loaded, struct error *err)
{
    const struct http_connection *config = loaded;
    const struct login *auth = &config->auth;
    const struct {
        const char *name, *given;
        enum login_type type;
        bool is_optional;
    } uses[] = {
        {"username", auth->username, LOGIN_BASIC},    {"password", auth->password, LOGIN_BASIC},
        {"token", auth->token, LOGIN_BEARER},         {"header_name", auth->header_name, LOGIN_HEADER},
        {"value", auth->value, LOGIN_HEADER},         {"token_url", auth->token_url, LOGIN_OAUTH2},
        {"client_id", auth->client_id, LOGIN_OAUTH2}, {"client_secret", auth->client_secret, LOGIN_OAUTH2},
        {"scope", auth->scope, LOGIN_OAUTH2, true},   {"audience", auth->audience, LOGIN_OAUTH2, true},
    };
    for (size_t i = 0; i < ARRAY_LEN(uses); i++)
        if (uses[i].type == auth->type ? !uses[i].given && !uses[i].is_optional : uses[i].given != NULL)
            return error_set(err, ERR_INVALID, "auth.%s: %s type %s", uses[i].name,
                             uses[i].given ? "has no use with" : "is required with",
                             login_fields[0].choices[auth->type]);
    if (config->allowed_hosts.count && config->tls.server_name_indication)
        return error_set(err, ERR_INVALID, "tls.server_name_indication: cannot go with allowed_hosts");
    return check_tls(config->url, &config->tls, err);
}

static bool check_influxdb(const void *loaded, struct error *err)
{
    const struct http_connection *config = loaded;
    if (config->auth.token && config->auth.username)
        return error_set(err, ERR_INVALID, "token: cannot go with a username");
    if (!config->auth.username != !config->auth.password)
        return error_set(err, ERR_INVALID, "username: goes together with password");
    if (config->version == 1 && config->org)
        return error_set(err, ERR_INVALID, "org: has no use with version 1");
    return check_tls(config->url, &config->tls, err);
}

static bool check_webhook(const void *loaded, struct error *err)
{
    const struct http_connection *config = loaded;
    return check_tls(config->url, &config->tls, err);
}

static bool check_mqtt(const void *loaded, struct error *err)
{
    const struct mqtt_config *config = loaded;
    if (config->proto_ver != PROTO_V5 && config->password && *config->password && !config->username)
        return error_set(err, ERR_INVALID, "username: is required with a password, before MQTT 5");
    return check_tls(config->url, &config->ssl, err);
}

/* A call's row says all that there is to say. */
static const struct field no_fields[] = {{0}};

#define HTTP_KIND(name, fields, check)                                                   \
    {                                                                                    \
        .names = CHOICES(name), .driver = "call", .connector_fields = fields,            \
        .connector_size = sizeof(struct http_connection), .parameter_fields = no_fields, \
        .check_connector = check                                                         \
    }

const struct kind flow_http_kind = HTTP_KIND("flow_http", http_fields, check_http);
const struct kind flow_influxdb_kind = HTTP_KIND("flow_influxdb", influxdb_fields, check_influxdb);
const struct kind flow_webhook_kind = HTTP_KIND("flow_webhook", webhook_fields, check_webhook);

const struct kind flow_mqtt_kind = {
    .names = CHOICES("flow_mqtt"),
    .driver = "mqtt",
    .connector_fields = mqtt_fields,
    .connector_size = sizeof(struct mqtt_config),
    .parameter_fields = no_fields,
    .parameter_size = sizeof(struct mqtt_parameters),
    .check_connector = check_mqtt,
    .exclusive = true,
    .natural_batch = 1000,
};

const struct kind *connection_kind_find(struct bytes name)
{
    static const struct kind *const all[] = {&flow_http_kind, &flow_influxdb_kind, &flow_mqtt_kind,
                                             &flow_webhook_kind};
    for (size_t i = 0; i < ARRAY_LEN(all); i++)
        if (bytes_is(name, all[i]->names[0]))
            return all[i];
    return NULL;
}
