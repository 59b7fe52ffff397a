/* Events about connections and sessions. */
#include <ctype.h>

#include "common/clock.h"
#include "mqttd/access/identity.h"
#include "mqttd/client/connect.h"
#include "mqttd/events/report.h"
#include "mqttd/events/subject.h"
#include "mqttd/net/identity.h"
#include "proto/properties.h"

#define NO_ATTRIBUTES value_object(NULL, 0)

/* The standard's words, joined by underscores. */
static const char *reason_name(struct arena *arena, enum mqtt_reason reason)
{
    if (reason == MQTT_BAD_CREDENTIALS)
        return "bad_username_or_password";
    char *name = (char *)arena_printf(arena, "%s", mqtt_reason_text(reason));
    for (char *each = name; *each; each++)
        *each = *each == ' ' ? '_' : (char)tolower((unsigned char)*each);
    return name;
}

static void add_socket(struct arena *arena, const struct client *client)
{
    struct remote local = connection_local(&client->connection);
    EVENT_ADD({"sockname", value_copy(arena, value_text(remote_text(&local).text))},
              {"proto_name", value_text(mqtt_protocol_name(client->version))},
              {"proto_ver", value_int(client->version)});
}

static void add_request(struct arena *arena, const struct client *client, const struct mqtt_connect *connect,
                        uint32_t expiry)
{
    struct value properties = properties_to_value(arena, connect->properties);
    const char *secret = property_kinds[PROPERTY_AUTHENTICATION_DATA].name;
    add_socket(arena, client);
    EVENT_ADD({"keepalive", value_int(connect->keep_alive)},
              {"clean_start", value_bool(connect->clean_start)}, {"expiry_interval", value_int(expiry)},
              {"conn_props", value_with(arena, properties, secret, UNDEFINED)});
}

/* Who a client says it is, before it has a session. */
static struct origin claim_of(const struct client *client, const struct mqtt_connect *connect,
                              const struct tenant *tenant, struct remote_text *peer)
{
    *peer = remote_text(&client->connection.remote);
    return (struct origin){.clientid = connect->client_id.len ? connect->client_id : BYTES(""),
                           .tenant = tenant ? tenant->name : BYTES(""),
                           .username = connect->username,
                           .peer = bytes_of(peer->text)};
}

void report_authentication(const struct client *client, const struct mqtt_connect *connect,
                           const struct tenant *tenant, enum mqtt_reason verdict)
{
    if (!event_is_wanted(EVENT_AUTHENTICATED))
        return;
    struct remote_text peer;
    struct origin about = claim_of(client, connect, tenant, &peer);
    struct arena *arena = event_begin(EVENT_AUTHENTICATED, &about);
    if (!arena)
        return;
    EVENT_ADD({"reason_code", value_text(reason_name(arena, verdict))},
              {"is_anonymous", value_bool(!verdict && !client->admission->identity)},
              {"is_superuser", value_bool(identity_is_superuser(client->admission->identity))},
              {"client_attrs", NO_ATTRIBUTES});
    event_end(EVENT_STORED, 0);
}

static void report_connack(const struct client *client, const struct mqtt_connect *connect,
                           const struct origin *about, uint32_t expiry, enum mqtt_reason verdict)
{
    struct arena *arena = event_begin(EVENT_CONNACK, about);
    if (!arena)
        return;
    add_request(arena, client, connect, expiry);
    EVENT_ADD({"reason_code", value_text(reason_name(arena, verdict))});
    event_end(EVENT_STORED, 0);
}

void report_refusal(const struct client *client, const struct mqtt_connect *connect,
                    const struct tenant *tenant, enum mqtt_reason verdict)
{
    if (!event_is_wanted(EVENT_CONNACK))
        return;
    struct remote_text peer;
    struct origin about = claim_of(client, connect, tenant, &peer);
    report_connack(client, connect, &about, property_number(connect->properties, PROPERTY_SESSION_EXPIRY, 0),
                   verdict);
}

void report_welcome(const struct client *client, const struct mqtt_connect *connect, uint32_t expiry)
{
    if (!event_is_wanted(EVENT_CONNACK) && !event_is_wanted(EVENT_CONNECTED))
        return;
    struct remote_text peer;
    struct origin about = client_origin(client, &peer);
    report_connack(client, connect, &about, expiry, MQTT_OK);
    struct arena *arena = event_begin(EVENT_CONNECTED, &about);
    if (!arena)
        return;
    add_request(arena, client, connect, expiry);
    EVENT_ADD({"mountpoint", UNDEFINED}, {"receive_maximum", value_int(client->window)},
              {"is_bridge", value_bool(client->bridge)}, {"connected_at", value_int(client->connected_at)},
              {"client_attrs", NO_ATTRIBUTES});
    event_end(EVENT_STORED, 0);
}

void report_departure(const struct client *client, const char *reason, struct bytes properties)
{
    if (!event_is_wanted(EVENT_DISCONNECTED) || client->state != CLIENT_CONNECTED)
        return;
    struct remote_text peer;
    struct origin about = client_origin(client, &peer);
    struct arena *arena = event_begin(EVENT_DISCONNECTED, &about);
    if (!arena)
        return;
    add_socket(arena, client);
    EVENT_ADD({"reason", value_text(reason)}, {"disconn_props", properties_to_value(arena, properties)},
              {"connected_at", value_int(client->connected_at)}, {"disconnected_at", value_int(clock_wall())},
              {"client_attrs", NO_ATTRIBUTES});
    event_end(EVENT_STORED, 0);
}

/* A takeover is reported by whoever takes over, who knows whether the session goes on. */
void report_expulsion(const struct client *client, enum mqtt_reason reason)
{
    if (!event_is_wanted(EVENT_DISCONNECTED) || reason == MQTT_TAKEN_OVER)
        return;
    SCOPED(arena) arena = {0};
    const char *name = reason == MQTT_ADMINISTRATIVE_ACTION ? "kicked"
                       : reason == MQTT_KEEP_ALIVE_TIMEOUT  ? "keepalive_timeout"
                                                            : reason_name(&arena, reason);
    report_departure(client, name, BYTES(""));
}

void report_authorization(const struct client *client, enum mqtt_type action, struct bytes topic,
                          bool allowed)
{
    struct remote_text peer;
    struct origin about = client_origin(client, &peer);
    if (!event_begin(EVENT_AUTHORIZED, &about))
        return;
    EVENT_ADD({"peerhost", event_text(origin_host(&about))}, {"topic", value_string(topic)},
              {"action", value_text(action == MQTT_PUBLISH ? "publish" : "subscribe")},
              {"result", value_text(allowed ? "allow" : "deny")},
              {"authz_source", value_text("built_in_database")}, {"client_attrs", NO_ATTRIBUTES});
    event_end(action == MQTT_PUBLISH && allowed ? EVENT_FLEETING : EVENT_STORED_SOON, 0);
}

void report_subscription(enum event_kind kind, const struct session *session, struct mqtt_filter filter,
                         struct bytes properties)
{
    if (!event_is_wanted(kind))
        return;
    struct remote_text peer;
    struct origin about = subject_of(session, &peer);
    struct arena *arena = event_begin(kind, &about);
    if (!arena)
        return;
    EVENT_ADD(
        {"peerhost", event_text(origin_host(&about))}, {"topic", value_string(filter.text)},
        {"qos", value_int(filter.options & OPTION_QOS)},
        {kind == EVENT_SUBSCRIBED ? "sub_props" : "unsub_props", properties_to_value(arena, properties)},
        {"client_attrs", NO_ATTRIBUTES});
    event_end(EVENT_STORED, 0);
}
