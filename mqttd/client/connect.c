#include "mqttd/client/connect.h"

#include "mqttd/access/admit.h"
#include "mqttd/access/identity.h"
#include "mqttd/client/alias.h"
#include "mqttd/client/publish.h"
#include "mqttd/config.h"
#include "mqttd/events/report.h"
#include "mqttd/figures.h"
#include "mqttd/session/queue.h"

static enum mqtt_reason check_connect(const struct mqtt_connect *connect)
{
    struct property found;
    if (property_find(connect->properties, PROPERTY_AUTHENTICATION_METHOD, &found))
        return MQTT_BAD_AUTHENTICATION_METHOD;
    if (property_find(connect->properties, PROPERTY_AUTHENTICATION_DATA, &found))
        return MQTT_PROTOCOL_ERROR;
    bool may_be_nameless =
        connect->version == MQTT_V5 || (connect->version == MQTT_V311 && connect->clean_start);
    return connect->client_id.len || may_be_nameless ? MQTT_OK : MQTT_BAD_CLIENT_ID;
}

enum mqtt_reason handle_connect(struct client *client, struct bytes packet)
{
    struct admission *admission = xzalloc(sizeof(*admission) + packet.len);
    packet.data = memcpy(admission->packet, packet.data, packet.len);
    struct mqtt_packet decoded;
    enum mqtt_reason fault = mqtt_decode(packet, MQTT_V311, &decoded);
    client->version = decoded.connect.version;
    if (!fault && (fault = check_connect(&decoded.connect)))
        report_refusal(client, &decoded.connect, NULL, fault);
    if (fault) {
        free(admission);
        return fault;
    }
    admission->client = client;
    admission->connect = decoded.connect;
    admission->size = packet.len;
    client->admission = admission;
    client->state = CLIENT_ADMITTING;
    connection_pause(&client->connection);
    admit(admission);
    return MQTT_OK;
}

/* Each of these adds to the CONNACK's properties what the client must know. */

static void agree_on_limits(struct client *client, const struct mqtt_connect *connect, struct buffer *told)
{
    uint32_t window = property_number(connect->properties, PROPERTY_RECEIVE_MAXIMUM, UINT16_MAX);
    client->window = (uint16_t)MIN(window, config->session.max_inflight_messages);
    client->max_packet = property_number(connect->properties, PROPERTY_MAXIMUM_PACKET_SIZE, UINT32_MAX);
    aliases_allow(client, property_number(connect->properties, PROPERTY_ALIAS_MAXIMUM, 0));
    property_add_number(told, PROPERTY_RECEIVE_MAXIMUM, RECEIVE_MAXIMUM);
    property_add_number(told, PROPERTY_MAXIMUM_PACKET_SIZE, MAX_PACKET_SIZE);
    property_add_number(told, PROPERTY_ALIAS_MAXIMUM, MOST_ALIASES);

    uint16_t longest = (uint16_t)config->session.max_keep_alive_secs;
    client->keep_alive = connect->keep_alive;
    if (longest && client->version == MQTT_V5 && (!client->keep_alive || client->keep_alive > longest)) {
        client->keep_alive = longest;
        property_add_number(told, PROPERTY_SERVER_KEEP_ALIVE, longest);
    }
}

static uint32_t agree_on_expiry(const struct mqtt_connect *connect, struct buffer *told)
{
    bool old_persistent = connect->version < MQTT_V5 && !connect->clean_start;
    uint32_t wanted = old_persistent ? SESSION_NEVER_EXPIRES
                                     : property_number(connect->properties, PROPERTY_SESSION_EXPIRY, 0);
    uint32_t granted = session_cap_expiry(wanted);
    if (granted != wanted)
        property_add_number(told, PROPERTY_SESSION_EXPIRY, granted);
    return granted;
}

static struct bytes agree_on_id(const struct mqtt_connect *connect, struct id_text *assigned,
                                struct buffer *told)
{
    if (connect->client_id.len)
        return connect->client_id;
    *assigned = id_text((struct id){random_u64(), random_u64()});
    property_add_text(told, PROPERTY_ASSIGNED_CLIENT_ID, bytes_of(assigned->text));
    return bytes_of(assigned->text);
}

/* Disconnects whoever has the id, and returns the session if it is to be resumed. */
static struct session *take_over(struct tenant *tenant, struct bytes id, bool clean_start)
{
    struct session *session = session_find(tenant, id);
    if (session && session->client) {
        report_departure(session->client, clean_start ? "discarded" : "takenover", BYTES(""));
        client_end(session->client, MQTT_TAKEN_OVER);
        session = session_find(tenant, id);
    }
    if (session && clean_start)
        session_end(TAKE(session));
    return session;
}

static struct parcel *hold_will(const struct client *client, const struct mqtt_publish *will)
{
    struct remote_text peer;
    struct parcel borrowed = {.message = message_of_publish(will)};
    borrowed.message.origin = client_origin(client, &peer);
    struct parcel *held = parcel_hold(&borrowed);
    parcel_drop(&borrowed);
    return held;
}

static void welcome(struct client *client, const struct admission *admission)
{
    const struct mqtt_connect *connect = &admission->connect;
    struct tenant *tenant = admission->tenant;
    SCOPED(buffer) told = {0};
    struct id_text assigned;
    struct bytes id = agree_on_id(connect, &assigned, &told);
    uint32_t expiry = agree_on_expiry(connect, &told);
    agree_on_limits(client, connect, &told);

    struct session *resumed = take_over(tenant, id, connect->clean_start);
    client->session = resumed ? resumed : session_new(tenant, id);
    identity_attach(admission->identity, client->session);
    client->bridge = connect->bridge;
    client->clean_start = connect->clean_start;
    client->username = connect->username.data ? bytes_copy(connect->username).data : NULL;
    client->will = connect->will.topic.data ? hold_will(client, &connect->will) : NULL;
    client_mark_connected(client);
    session_attach(client->session, client, expiry, client->will);

    struct mqtt_answer connack = {.session_present = resumed != NULL, .properties = buffer_bytes(&told)};
    mqtt_encode(connection_output(&client->connection), client->version,
                &(struct mqtt_packet){MQTT_CONNACK, .answer = connack});
    figures.packets_sent++;
    report_welcome(client, connect, expiry);
    queue_pump(client->session);
    connection_resume(&client->connection);
}

void admission_finish(struct admission *admission, enum mqtt_reason verdict)
{
    struct tenant *tenant = admission->tenant;
    struct client *client = admission->client;
    const struct mqtt_connect *connect = &admission->connect;
    if (client)
        report_authentication(client, connect, tenant, verdict);
    if (client && verdict)
        report_refusal(client, connect, tenant, verdict);
    if (client && verdict)
        client_end(client, verdict);
    else if (client)
        welcome(client, admission);
    free(admission);
}
