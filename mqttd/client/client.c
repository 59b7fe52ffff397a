#include "mqttd/client/client.h"

#include "common/clock.h"
#include "mqttd/client/alias.h"
#include "mqttd/client/connect.h"
#include "mqttd/client/publish.h"
#include "mqttd/client/reply.h"
#include "mqttd/client/stall.h"
#include "mqttd/client/subscribe.h"
#include "mqttd/config.h"
#include "mqttd/events/report.h"
#include "mqttd/feed/feed.h"
#include "mqttd/figures.h"
#include "mqttd/session/queue.h"

enum { CONNECT_PATIENCE_MS = 10000, PACKET_PATIENCE_MS = 60000 };

static void check_silence(struct deadline *deadline);

static struct schedule silences = {.due = check_silence};
static size_t connected;

static struct client *client_of(struct connection *connection)
{
    return CONTAINER_OF(connection, client, connection);
}

struct origin client_origin(const struct client *client, struct remote_text *peer)
{
    *peer = remote_text(&client->connection.remote);
    return (struct origin){.clientid = client->session->id,
                           .tenant = client->session->tenant->name,
                           .username = bytes_of(client->username),
                           .peer = bytes_of(peer->text)};
}

/* Without a word to the client. */
static void hang_up(struct client *client)
{
    if (client->state == CLIENT_GONE)
        return;
    if (client->state == CLIENT_ADMITTING)
        client->admission->client = NULL;
    struct session *session = client->state == CLIENT_CONNECTED ? client->session : NULL;
    client->state = CLIENT_GONE;
    client->session = NULL;
    schedule_cancel(&silences, &client->deadline);
    stall_free(client);
    replies_free(client);
    connection_close(&client->connection);
    if (session) {
        connected--;
        session_detach(session, TAKE(client->will));
    }
}

void client_end(struct client *client, enum mqtt_reason reason)
{
    bool is_connected = client->state == CLIENT_CONNECTED;
    struct bytes id = is_connected ? client->session->id : BYTES("");
    if (reason != MQTT_SHUTTING_DOWN)
        log_limited(LEVEL_INFO, "%s client \"%.*s\" at %s: %s", is_connected ? "disconnected" : "refused",
                    SHOW(id), remote_text(&client->connection.remote).text, mqtt_reason_text(reason));

    report_expulsion(client, reason);
    bool has_old_code = reason >= MQTT_BAD_VERSION && reason <= MQTT_BANNED;
    if (client->version == MQTT_V5 || (client->version && !is_connected && has_old_code))
        mqtt_encode(
            connection_output(&client->connection), client->version,
            &(struct mqtt_packet){is_connected ? MQTT_DISCONNECT : MQTT_CONNACK, .answer.reason = reason});
    hang_up(client);
}

/* A client without keep-alive may be silent for ever, but not in the middle of a packet. */
static int64_t patience_with(const struct client *client)
{
    return client->keep_alive ? (int64_t)(client->keep_alive * 1000.0 * config->session.keep_alive_grace)
                              : PACKET_PATIENCE_MS;
}

/* Traffic only stamps the client; its deadline is moved here, when it falls due. */
static void check_silence(struct deadline *deadline)
{
    struct client *client = CONTAINER_OF(deadline, client, deadline);
    if (client->state == CLIENT_ADMITTING) /* whatever it waits for has a bound of its own */
        return;
    if (client->state != CLIENT_CONNECTED) {
        client_end(client, MQTT_SERVER_BUSY);
        return;
    }
    if (!client->keep_alive && !connection_has_input(&client->connection))
        return;
    int64_t now = clock_steady();
    int64_t silence = client->connection.paused ? 0 : (uint32_t)now - client->heard;
    if (silence >= patience_with(client))
        client_end(client, MQTT_KEEP_ALIVE_TIMEOUT);
    else
        schedule_set(&silences, deadline, now - silence + patience_with(client));
}

void client_mark_connected(struct client *client)
{
    if (!client->keep_alive)
        connection_keep_alive(&client->connection);
    client->state = CLIENT_CONNECTED;
    connected++;
    client->connected_at = clock_wall();
    figures.most_connected = MAX(figures.most_connected, connected);
    schedule_set(&silences, &client->deadline, clock_steady() + patience_with(client));
}

static enum mqtt_reason handle_acknowledgement(struct visit *visit, struct mqtt_packet *packet)
{
    return queue_acknowledge(visit->client->session, packet->type, &packet->answer);
}

static enum mqtt_reason handle_ping(struct visit *visit, struct mqtt_packet *packet)
{
    (void)packet;
    struct client *client = visit->client;
    mqtt_encode(connection_output(&client->connection), client->version,
                &(struct mqtt_packet){MQTT_PINGRESP});
    figures.packets_sent++;
    return MQTT_OK;
}

static enum mqtt_reason handle_disconnect(struct visit *visit, struct mqtt_packet *packet)
{
    struct client *client = visit->client;
    struct property expiry;
    if (property_find(packet->answer.properties, PROPERTY_SESSION_EXPIRY, &expiry) &&
        !session_change_expiry(client->session, expiry.number))
        return MQTT_PROTOCOL_ERROR;
    if (packet->answer.reason == MQTT_OK)
        parcel_drop(TAKE(client->will));
    report_departure(client, "normal", packet->answer.properties);
    hang_up(client);
    return MQTT_OK;
}

/* What a connected client may send. */
static enum mqtt_reason (*const handlers[MQTT_TYPES])(struct visit *visit, struct mqtt_packet *packet) = {
    [MQTT_PUBLISH] = handle_publish,         [MQTT_PUBACK] = handle_acknowledgement,
    [MQTT_PUBREC] = handle_acknowledgement,  [MQTT_PUBREL] = handle_release,
    [MQTT_PUBCOMP] = handle_acknowledgement, [MQTT_SUBSCRIBE] = handle_subscribe,
    [MQTT_UNSUBSCRIBE] = handle_unsubscribe, [MQTT_PINGREQ] = handle_ping,
    [MQTT_DISCONNECT] = handle_disconnect,
};

static enum mqtt_reason handle(struct visit *visit, struct bytes whole)
{
    struct client *client = visit->client;
    if (client->state == CLIENT_NEW)
        return handle_connect(client, whole);
    if (replies_pile_up(client))
        return TRY_LATER;
    struct mqtt_packet packet;
    enum mqtt_reason fault = mqtt_decode(whole, client->version, &packet);
    if (fault)
        return packet.type == MQTT_CONNECT ? MQTT_PROTOCOL_ERROR : fault;
    return handlers[packet.type] ? handlers[packet.type](visit, &packet) : MQTT_PROTOCOL_ERROR;
}

/* Judges a packet by its header, before its body is waited for. */
static enum mqtt_reason measure(const struct client *client, struct bytes input, size_t *size)
{
    bool is_new = client->state == CLIENT_NEW;
    if (!mqtt_measure(input, size))
        return MQTT_MALFORMED;
    if (is_new && (uint8_t)input.data[0] >> 4 != MQTT_CONNECT)
        return MQTT_PROTOCOL_ERROR;
    return *size > (is_new ? MAX_CONNECT_SIZE : MAX_PACKET_SIZE) ? MQTT_TOO_LARGE : MQTT_OK;
}

static size_t receive(struct connection *connection, struct bytes input)
{
    struct client *client = client_of(connection);
    struct visit visit = {.client = client};
    int64_t now = clock_steady();
    client->heard = (uint32_t)now;

    uint64_t fed_before = feed_position();
    struct bytes rest = input;
    while (rest.len && !connection->paused && !connection->closing) {
        size_t size = 0;
        enum mqtt_reason outcome = measure(client, rest, &size);
        if (!outcome && (size == 0 || size > rest.len))
            break;
        if (!outcome)
            outcome = handle(&visit, bytes_head(rest, size));
        figures.packets_received += outcome == MQTT_OK;
        if (outcome == MQTT_OK)
            rest = bytes_skip(rest, size);
        else if (outcome == TRY_LATER)
            stall_pause(client);
        else
            client_end(client, outcome);
    }
    if (feed_position() != fed_before && !connection->closing && feed_is_ahead())
        stall_pause(client);
    if (rest.len && !client->deadline.place && !connection->closing)
        schedule_set(&silences, &client->deadline, now + patience_with(client));
    return input.len - rest.len;
}

static void drained(struct connection *connection)
{
    queue_pump(client_of(connection)->session);
}

static void lost(struct connection *connection)
{
    report_departure(client_of(connection), "tcp_closed", BYTES(""));
    hang_up(client_of(connection));
}

static void closed(struct connection *connection)
{
    struct client *client = client_of(connection);
    aliases_free(client->aliases);
    free((void *)client->username);
    free(client);
}

static void accept_client(struct listener *listener, int fd, struct remote remote)
{
    struct client *client = NEW(client);
    connection_open(&client->connection, listener, fd, remote);
    schedule_set(&silences, &client->deadline, clock_steady() + CONNECT_PATIENCE_MS);
}

bool clients_start(struct error *err)
{
    static const struct connection_handlers events = {
        .receive = receive, .drained = drained, .lost = lost, .closed = closed};
    return connections_start(&events, err) && listeners_start(accept_client, err);
}

void clients_stop(void)
{
    VECTOR(struct client *) clients = {0};
    listeners_stop();
    MAP_EACH(tenant, tenant_all(), tenant, name)
        MAP_EACH(session, &tenant->sessions, session, id)
            if (session->client)
                VECTOR_ADD(&clients, session->client);
    VECTOR_EACH(client, &clients)
        client_end(*client, MQTT_SHUTTING_DOWN);
    free(clients.items);
    connections_flush();
}

size_t clients_connected(void)
{
    return connected;
}
