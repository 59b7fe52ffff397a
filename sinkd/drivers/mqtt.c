/* mqtt: publishes each row to another broker, over one connection and one batch at a time. Its sources
 * share that connection: see ../mqtt/subscriber.h.
 *
 * A row's packet id is its place in the batch, from 1. Rows at QoS 0 have no answer of their own, so a ping
 * follows them: its answer shows that the broker has read them. */
#include "proto/kinds/mqtt.h"

#include <inttypes.h>

#include "common/loop.h"
#include "proto/errand.h"
#include "proto/mqtt/packet.h"
#include "sinkd/channel.h"
#include "sinkd/mqtt/action.h"
#include "sinkd/mqtt/subscriber.h"

enum {
    PLAIN_PORT = 1883,
    TLS_PORT = 8883,
    PROBE_MS = 10000,
    RECEIVE_MAXIMUM = 4096,
    LARGEST_ANSWER = 1 * MIB,
    LARGEST_PACKET = 256 * MIB
};

#define SOURCES_CHANGED "the connector's sources have changed"

enum progress { UNSENT, AWAITS_ACK, AWAITS_COMPLETION, AWAITS_PING, DONE };

struct client {
    const struct mqtt_config *config;
    enum mqtt_version version;
    struct endpoint endpoint;
    struct arena *arena;
    const char *id, *lasting_id; /* the second while it has sources */
    struct subscriber subscriber;
    VECTOR(struct probe *) probes;

    struct channel *channel;
    struct buffer input;
    bool connected, resumed;
    struct timer deadline, keep_alive;
    size_t pings; /* that have no answer yet */
    struct {
        size_t window, packet_size;
        uint32_t qos, keep_alive;
        bool retain;
    } limits;

    struct batch *batch;
    struct buffer progress; /* a byte for each row that has had its turn */
    size_t unacknowledged;
    bool awaits_ping, halted;

    /* For a flow's connection, whose timeouts come with each batch. */
    struct mqtt_config flow_config;
    struct guard guard;
    const char *fault; /* the flow's name for why it hangs up */
};

static void send_packet(struct client *client, const struct mqtt_packet *packet)
{
    mqtt_encode(channel_output(client->channel), client->version, packet);
}

static void await_answer(struct client *client)
{
    if (client->batch || client->pings)
        timer_start(&client->deadline, client->config->retry_interval.ms);
    else
        timer_stop(&client->deadline);
}

static void end_probes(struct client *client, const char *failure)
{
    VECTOR_EACH(probe, &client->probes)
        probe_end(*probe, failure);
    client->probes.count = 0;
}

/* Tells a flow which error a row has met: see proto/errand.h. */
static void blame(const struct client *client, size_t index, const char *code)
{
    SCOPED(arena) arena = {0};
    bool is_final = strcmp(code, "connect") != 0 && strcmp(code, "timeout") != 0;
    if (client->config->url)
        batch_reply(client->batch, index,
                    OBJECT(&arena, {"code", value_text(code)}, {"is_final", value_bool(is_final)}));
}

static const char *fault_of(enum mqtt_reason reason, const char *otherwise)
{
    return reason == MQTT_BAD_CREDENTIALS || reason == MQTT_NOT_AUTHORIZED || reason == MQTT_BANNED ? "auth"
           : reason == MQTT_BAD_TOPIC ? "bad_topic"
                                      : otherwise;
}

/* Each of a flow's rows counts its own attempts, so all that are open share the fault. */
static void fail_errands(struct client *client, const char *reason)
{
    const char *code = guard_refusal(&client->guard) ? "ssrf_blocked" : client->fault ?: "connect";
    for (size_t i = 0; i < client->batch->count; i++)
        if (!batch_is_marked(client->batch, i))
            blame(client, i, code);
    batch_end(TAKE(client->batch), client->connected ? VERDICT_RETRY : VERDICT_UNAVAILABLE, reason);
}

/* A broker may hang up over one message, so the first without an answer is suspected. */
static void fail_batch(struct client *client, const char *reason)
{
    struct batch *batch = TAKE(client->batch);
    size_t first = 0;
    while (first < client->progress.len && client->progress.data[first] == DONE)
        first++;
    bool has_suspect = first < client->progress.len;
    if (has_suspect)
        batch_mark(batch, first, VERDICT_RETRY, reason);
    batch_end(batch, has_suspect ? VERDICT_UNTRIED : VERDICT_UNAVAILABLE, reason);
}

static void drop_connection(struct client *client, const char *reason)
{
    if (client->batch)
        (client->config->url ? fail_errands : fail_batch)(client, reason);
    client->fault = NULL;
    channel_free(TAKE(client->channel));
    timer_stop(&client->deadline);
    timer_stop(&client->keep_alive);
    client->connected = false;
    client->pings = client->input.len = 0;
    subscriber_lose(&client->subscriber, reason);
}

static void hang_up(void *client, const char *reason)
{
    end_probes(client, reason);
    drop_connection(client, reason);
}

static void on_deadline(struct timer *timer)
{
    struct client *client = CONTAINER_OF(timer, client, deadline);
    client->fault = "timeout";
    hang_up(client, "the broker did not answer in time");
}

static void ping(struct client *client)
{
    send_packet(client, &(struct mqtt_packet){MQTT_PINGREQ});
    client->pings++;
}

static void on_keep_alive(struct timer *timer)
{
    struct client *client = CONTAINER_OF(timer, client, keep_alive);
    ping(client);
    if (!timer_is_running(&client->deadline))
        await_answer(client);
    timer_start(timer, client->limits.keep_alive * 1000L);
}

static bool check_limits(const struct client *client, const struct mqtt_publish *publish, struct error *err)
{
    if (mqtt_publish_size(client->version, publish) > client->limits.packet_size)
        return error_set(err, ERR_INVALID, "the broker takes packets of at most %zu bytes",
                         client->limits.packet_size);
    if (publish->qos > client->limits.qos)
        return error_set(err, ERR_INVALID, "the broker takes at most QoS %u", client->limits.qos);
    return !publish->retain || client->limits.retain ||
           error_set(err, ERR_INVALID, "the broker takes no retained messages");
}

static enum progress publish_row(struct client *client, size_t index)
{
    struct mqtt_packet packet = {MQTT_PUBLISH};
    struct error err;
    if (!action_render(client->batch, index, &packet.publish, &err) ||
        !check_limits(client, &packet.publish, &err)) {
        blame(client, index, "limit");
        batch_mark(client->batch, index, VERDICT_REJECTED, err.message);
        return DONE;
    }
    packet.publish.id = (uint16_t)(index + 1);
    /* A session that was kept may still hold this id, and would take the message for a repeat. */
    if (client->resumed && packet.publish.qos == 2)
        mqtt_encode_ack(channel_output(client->channel), client->version, MQTT_PUBREL, packet.publish.id,
                        MQTT_OK);
    send_packet(client, &packet);
    subscriber_expect_echo(&client->subscriber, &packet.publish);
    client->unacknowledged += packet.publish.qos > 0;
    return packet.publish.qos ? AWAITS_ACK : AWAITS_PING;
}

/* Sends what the window has room for, and ends the batch once all of it has been answered. */
static void advance(struct client *client)
{
    struct buffer *progress = &client->progress;
    while (!client->halted && progress->len < client->batch->count &&
           client->unacknowledged < client->limits.window)
        buffer_add_char(progress, (char)publish_row(client, progress->len));
    if (client->unacknowledged || client->awaits_ping)
        return;
    client->awaits_ping = memchr(progress->data, AWAITS_PING, progress->len);
    if (client->awaits_ping)
        ping(client);
    else
        batch_end(TAKE(client->batch), VERDICT_UNTRIED, NULL);
}

static void take_pong(struct client *client)
{
    if (!client->pings || --client->pings || !client->batch || !client->awaits_ping)
        return;
    client->awaits_ping = false;
    for (size_t i = 0; i < client->progress.len; i++)
        if (client->progress.data[i] == AWAITS_PING) {
            client->progress.data[i] = DONE;
            batch_mark(client->batch, i, VERDICT_DELIVERED, NULL);
        }
}

static enum verdict verdict_of(enum mqtt_reason reason)
{
    return reason < MQTT_FAILED                                            ? VERDICT_DELIVERED
           : reason == MQTT_BAD_TOPIC || reason == MQTT_BAD_PAYLOAD_FORMAT ? VERDICT_REJECTED
           : reason == MQTT_QUOTA_EXCEEDED                                 ? VERDICT_UNAVAILABLE
                                                                           : VERDICT_RETRY;
}

static bool take_ack(struct client *client, enum mqtt_type type, const struct mqtt_answer *answer,
                     struct error *err)
{
    size_t index = answer->id - 1U;
    if (!client->batch || index >= client->progress.len ||
        client->progress.data[index] != (type == MQTT_PUBCOMP ? AWAITS_COMPLETION : AWAITS_ACK))
        return (client->resumed && type == MQTT_PUBCOMP) ||
               error_set(err, ERR_UNAVAILABLE, "the broker acknowledged a message that was not under way");
    enum verdict verdict = verdict_of(answer->reason);
    if (type == MQTT_PUBREC && verdict == VERDICT_DELIVERED) {
        mqtt_encode_ack(channel_output(client->channel), client->version, MQTT_PUBREL, answer->id, MQTT_OK);
        client->progress.data[index] = AWAITS_COMPLETION;
        return true;
    }
    if (verdict != VERDICT_DELIVERED) {
        error_set(err, ERR_UNAVAILABLE, "the broker refused the message: %s",
                  mqtt_reason_text(answer->reason));
        blame(client, index, fault_of(answer->reason, "limit"));
    }
    batch_mark(client->batch, index, verdict, verdict == VERDICT_DELIVERED ? NULL : err->message);
    client->progress.data[index] = DONE;
    client->unacknowledged--;
    client->halted |= verdict != VERDICT_DELIVERED && verdict != VERDICT_REJECTED;
    return true;
}

static uint32_t keep_alive_seconds(const struct mqtt_config *config)
{
    return (uint32_t)((config->keepalive.ms + 999) / 1000);
}

static bool take_connack(struct client *client, const struct mqtt_answer *answer, struct error *err)
{
    client->fault = fault_of(answer->reason, NULL);
    if (answer->reason != MQTT_OK)
        return error_set(err, ERR_UNAVAILABLE, "the broker refused the connection: %s",
                         mqtt_reason_text(answer->reason));
    struct bytes granted = answer->properties;
    client->connected = true;
    client->resumed = answer->session_present;
    subscriber_join(&client->subscriber, client->channel);
    client->limits.window = MIN((size_t)client->config->max_inflight,
                                property_number(granted, PROPERTY_RECEIVE_MAXIMUM, UINT16_MAX));
    client->limits.packet_size = property_number(granted, PROPERTY_MAXIMUM_PACKET_SIZE, LARGEST_PACKET);
    client->limits.qos = property_number(granted, PROPERTY_MAXIMUM_QOS, 2);
    client->limits.retain = property_number(granted, PROPERTY_RETAIN_AVAILABLE, true);
    client->limits.keep_alive =
        property_number(granted, PROPERTY_SERVER_KEEP_ALIVE, keep_alive_seconds(client->config));
    if (client->limits.keep_alive)
        timer_start(&client->keep_alive, client->limits.keep_alive * 1000L);
    end_probes(client, NULL);
    return true;
}

static bool take_packet(struct client *client, struct bytes encoded, struct error *err)
{
    struct mqtt_packet packet;
    if (mqtt_decode(encoded, client->version, &packet) != MQTT_OK ||
        client->connected == (packet.type == MQTT_CONNACK))
        return error_set(err, ERR_UNAVAILABLE, "the server does not speak this version of MQTT");
    switch (packet.type) {
    case MQTT_CONNACK:
        return take_connack(client, &packet.answer, err);
    case MQTT_PUBACK:
    case MQTT_PUBREC:
    case MQTT_PUBCOMP:
        return take_ack(client, packet.type, &packet.answer, err);
    case MQTT_PUBLISH:
    case MQTT_PUBREL:
    case MQTT_SUBACK:
    case MQTT_UNSUBACK:
        return subscriber_take(&client->subscriber, &packet, err);
    case MQTT_PINGRESP:
        take_pong(client);
        return true;
    case MQTT_DISCONNECT:
        return error_set(err, ERR_UNAVAILABLE, "the broker hung up: %s",
                         mqtt_reason_text(packet.answer.reason));
    default:
        return error_set(err, ERR_UNAVAILABLE, "the broker sent a packet that was not asked for");
    }
}

static bool take_packets(struct client *client, struct error *err)
{
    struct bytes rest = buffer_bytes(&client->input);
    for (size_t size;; rest = bytes_skip(rest, size)) {
        if (!mqtt_measure(rest, &size) || (!client->connected && size > LARGEST_ANSWER))
            return error_set(err, ERR_UNAVAILABLE, "the server does not speak MQTT");
        if (!size || size > rest.len)
            break;
        if (!take_packet(client, bytes_head(rest, size), err))
            return false;
    }
    buffer_drop(&client->input, client->input.len - rest.len);
    return true;
}

static void on_data(void *context, struct bytes data)
{
    struct client *client = context;
    struct error err;
    buffer_add(&client->input, data);
    if (!take_packets(client, &err)) {
        hang_up(client, err.message);
        return;
    }
    if (client->connected && client->batch)
        advance(client);
    if (client->connected)
        await_answer(client);
}

static void dial(struct client *client)
{
    static const struct stream_handlers handlers = {on_data, hang_up};
    const struct mqtt_config *config = client->config;
    struct error err;
    if (client->channel)
        return;
    client->channel = channel_open(client->endpoint, &config->ssl, &handlers, client, &err);
    if (!client->channel) {
        hang_up(client, err.message);
        return;
    }
    if (config->url)
        channel_guard(client->channel, &client->guard);
    bool has_sources = client->subscriber.subscriptions.first;
    bool is_clean = value_is_set(config->clean_start) ? config->clean_start.boolean : !has_sources;
    SCOPED(buffer) properties = {0};
    property_add_number(&properties, PROPERTY_RECEIVE_MAXIMUM, RECEIVE_MAXIMUM);
    /* No later connection could find a session under a random id. */
    is_clean |= !has_sources && !config->clientid;
    if (!is_clean)
        property_add_number(&properties, PROPERTY_SESSION_EXPIRY,
                            (uint32_t)(config->session_expiry_interval.ms / 1000));
    struct mqtt_connect connect = {
        client->version,
        config->bridge_mode,
        .clean_start = is_clean,
        .properties = buffer_bytes(&properties),
        .keep_alive = (uint16_t)keep_alive_seconds(config),
        .client_id = bytes_of(has_sources ? client->lasting_id : client->id),
        .username = bytes_of(config->username),
        .password = bytes_of(config->password && *config->password ? config->password : NULL),
    };
    send_packet(client, &(struct mqtt_packet){MQTT_CONNECT, .connect = connect});
    timer_start(&client->deadline, config->connect_timeout.ms);
}

static void set_timeouts(struct client *client, int64_t ms)
{
    client->flow_config.connect_timeout.ms = client->flow_config.retry_interval.ms = ms;
}

static bool read_url(struct client *client, struct error *err)
{
    struct url url;
    if (!url_parse(bytes_of(client->config->url), &url, err))
        return false;
    client->flow_config = *client->config;
    client->flow_config.ssl.enable = bytes_is_nocase(url.scheme, "mqtts");
    client->flow_config.clientid_prefix = "weir";
    client->config = &client->flow_config;
    client->endpoint = url.endpoint;
    set_timeouts(client, PROBE_MS);
    return true;
}

static void mqtt_write(void *connector, struct batch *batch)
{
    struct client *client = connector;
    batch_limit(batch, MOST_ROWS_IN_BATCH);
    client->batch = batch;
    if (client->config->url)
        set_timeouts(client, errand_of(batch_row(batch, 0)).timeout_ms);
    client->progress.len = client->unacknowledged = 0;
    client->awaits_ping = client->halted = false;
    if (!client->connected) {
        dial(client);
        return;
    }
    advance(client);
    await_answer(client);
}

static void mqtt_probe(void *connector, const void *action, struct probe *probe)
{
    (void)action;
    struct client *client = connector;
    VECTOR_ADD(&client->probes, probe);
    if (client->connected)
        end_probes(client, NULL);
    else
        dial(client);
}

static const char *make_id(const struct client *client, uint64_t number)
{
    const struct mqtt_config *config = client->config;
    return config->clientid
               ?: arena_printf(client->arena, "%s%012" PRIx64, config->clientid_prefix, number >> 16);
}

static void *mqtt_open(const void *loaded, struct setup *setup, struct error *err)
{
    const struct mqtt_config *config = loaded;
    struct client *client = ARENA_NEW(setup->arena, client);
    *client = (struct client){config, MQTT_V31 + config->proto_ver, .deadline.run = on_deadline,
                              .keep_alive.run = on_keep_alive};
    if (config->url ? !read_url(client, err)
                    : !endpoint_parse(bytes_of(config->server), &client->endpoint, err))
        return NULL;
    config = client->config;
    client->endpoint.port = client->endpoint.port ?: config->ssl.enable ? TLS_PORT : PLAIN_PORT;
    client->arena = setup->arena;
    client->id = make_id(client, random_u64());
    client->subscriber = (struct subscriber){config, client->version};
    return client;
}

static void mqtt_close(void *connector)
{
    struct client *client = connector;
    hang_up(client, NULL);
    buffer_release(&client->input);
    buffer_release(&client->progress);
    subscriber_release(&client->subscriber);
    free(client->probes.items);
}

static struct client *client_of(const struct subscription *subscription)
{
    return CONTAINER_OF(subscription->subscriber, client, subscriber);
}

static void redial(void *subscription)
{
    dial(client_of(subscription));
    subscription_renew(subscription);
}

/* The first source changes the session, and so the connection. */
static void *start_source(void *connector, const void *parameters, struct source *source, struct setup *setup,
                          struct error *err)
{
    (void)err;
    struct client *client = connector;
    bool is_first = !client->subscriber.subscriptions.first;
    client->lasting_id = client->lasting_id ?: make_id(client, source_identity(source));
    if (is_first)
        drop_connection(client, SOURCES_CHANGED);
    struct subscription *subscription =
        subscription_new(&client->subscriber, parameters, source, setup->arena);
    redial(subscription);
    return subscription;
}

/* The broker sends again, on a new connection, what it never got an acknowledgement for. */
static void stop_source(void *subscription)
{
    struct client *client = client_of(subscription);
    if (!subscription_end(subscription) || !client->subscriber.subscriptions.first) {
        drop_connection(client, SOURCES_CHANGED);
        if (client->probes.count)
            dial(client);
    }
}

static const struct source_driver mqtt_source = {start_source, subscription_commit, .redial = redial,
                                                 .stop = stop_source};

const struct driver mqtt_driver = {mqtt_open,  action_prepare, mqtt_write,
                                   mqtt_probe, mqtt_close,     &mqtt_source};
