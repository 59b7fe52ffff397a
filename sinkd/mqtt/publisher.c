#include "sinkd/mqtt/publisher.h"

#include "sinkd/mqtt/action.h"

enum { LARGEST_PACKET = 256 * MIB };

enum progress { UNSENT, AWAITS_ACK, AWAITS_COMPLETION, AWAITS_PING, DONE };

void publisher_release(struct publisher *publisher)
{
    buffer_release(&publisher->progress);
}

void publisher_join(struct publisher *publisher, const struct mqtt_answer *connack)
{
    struct bytes granted = connack->properties;
    publisher->resumed = connack->session_present;
    publisher->limits.window = MIN((size_t)publisher->subscriber->config->max_inflight,
                                   property_number(granted, PROPERTY_RECEIVE_MAXIMUM, UINT16_MAX));
    publisher->limits.packet_size = property_number(granted, PROPERTY_MAXIMUM_PACKET_SIZE, LARGEST_PACKET);
    publisher->limits.qos = property_number(granted, PROPERTY_MAXIMUM_QOS, 2);
    publisher->limits.retain = property_number(granted, PROPERTY_RETAIN_AVAILABLE, true);
}

static void release_id(const struct publisher *publisher, uint16_t id)
{
    const struct subscriber *link = publisher->subscriber;
    mqtt_encode_ack(channel_output(link->channel), link->version, MQTT_PUBREL, id, MQTT_OK);
}

/* Tells a flow which error a row has met: see proto/errand.h. */
static void blame(const struct publisher *publisher, size_t index, const char *code)
{
    SCOPED(arena) arena = {0};
    bool is_final = strcmp(code, "connect") != 0 && strcmp(code, "timeout") != 0;
    if (publisher->subscriber->config->url)
        batch_reply(publisher->batch, index,
                    OBJECT(&arena, {"code", value_text(code)}, {"is_final", value_bool(is_final)}));
}

const char *publisher_fault_of(enum mqtt_reason reason, const char *otherwise)
{
    return reason == MQTT_BAD_CREDENTIALS || reason == MQTT_NOT_AUTHORIZED || reason == MQTT_BANNED ? "auth"
           : reason == MQTT_BAD_TOPIC ? "bad_topic"
                                      : otherwise;
}

/* Each of a flow's rows counts its own attempts, so all that are open share the fault. */
static void fail_errands(struct publisher *publisher, const char *reason, const char *code)
{
    for (size_t i = 0; i < publisher->batch->count; i++)
        if (!batch_is_marked(publisher->batch, i))
            blame(publisher, i, code);
    batch_end(TAKE(publisher->batch), publisher->subscriber->channel ? VERDICT_RETRY : VERDICT_UNAVAILABLE,
              reason);
}

/* A broker may hang up over one message, so the first without an answer is suspected. */
static void fail_batch(struct publisher *publisher, const char *reason)
{
    struct batch *batch = TAKE(publisher->batch);
    size_t first = 0;
    while (first < publisher->progress.len && publisher->progress.data[first] == DONE)
        first++;
    bool has_suspect = first < publisher->progress.len;
    if (has_suspect)
        batch_mark(batch, first, VERDICT_RETRY, reason);
    batch_end(batch, has_suspect ? VERDICT_UNTRIED : VERDICT_UNAVAILABLE, reason);
}

void publisher_lose(struct publisher *publisher, const char *reason, const char *fault)
{
    if (publisher->batch && publisher->subscriber->config->url)
        fail_errands(publisher, reason, fault);
    else if (publisher->batch)
        fail_batch(publisher, reason);
}

void publisher_start(struct publisher *publisher, struct batch *batch)
{
    batch_limit(batch, MOST_ROWS_IN_BATCH);
    publisher->batch = batch;
    publisher->progress.len = publisher->unacknowledged = 0;
    publisher->awaits_ping = publisher->halted = false;
}

static bool check_limits(const struct publisher *publisher, const struct mqtt_publish *publish,
                         struct error *err)
{
    if (mqtt_publish_size(publisher->subscriber->version, publish) > publisher->limits.packet_size)
        return error_set(err, ERR_INVALID, "the broker takes packets of at most %zu bytes",
                         publisher->limits.packet_size);
    if (publish->qos > publisher->limits.qos)
        return error_set(err, ERR_INVALID, "the broker takes at most QoS %u", publisher->limits.qos);
    return !publish->retain || publisher->limits.retain ||
           error_set(err, ERR_INVALID, "the broker takes no retained messages");
}

static enum progress publish_row(struct publisher *publisher, size_t index)
{
    struct mqtt_packet packet = {MQTT_PUBLISH};
    struct error err;
    if (!action_render(publisher->batch, index, &packet.publish, &err) ||
        !check_limits(publisher, &packet.publish, &err)) {
        blame(publisher, index, "limit");
        batch_mark(publisher->batch, index, VERDICT_REJECTED, err.message);
        return DONE;
    }
    packet.publish.id = (uint16_t)(index + 1);
    /* A session that was kept may still hold this id, and would take the message for a repeat. */
    if (publisher->resumed && packet.publish.qos == 2)
        release_id(publisher, packet.publish.id);
    mqtt_encode(channel_output(publisher->subscriber->channel), publisher->subscriber->version, &packet);
    subscriber_expect_echo(publisher->subscriber, &packet.publish);
    publisher->unacknowledged += packet.publish.qos > 0;
    return packet.publish.qos ? AWAITS_ACK : AWAITS_PING;
}

bool publisher_advance(struct publisher *publisher)
{
    struct buffer *progress = &publisher->progress;
    while (!publisher->halted && progress->len < publisher->batch->count &&
           publisher->unacknowledged < publisher->limits.window)
        buffer_add_char(progress, (char)publish_row(publisher, progress->len));
    if (publisher->unacknowledged || publisher->awaits_ping)
        return false;
    publisher->awaits_ping = memchr(progress->data, AWAITS_PING, progress->len);
    if (!publisher->awaits_ping)
        batch_end(TAKE(publisher->batch), VERDICT_UNTRIED, NULL);
    return publisher->awaits_ping;
}

void publisher_take_pong(struct publisher *publisher)
{
    if (!publisher->batch || !publisher->awaits_ping)
        return;
    publisher->awaits_ping = false;
    for (size_t i = 0; i < publisher->progress.len; i++)
        if (publisher->progress.data[i] == AWAITS_PING) {
            publisher->progress.data[i] = DONE;
            batch_mark(publisher->batch, i, VERDICT_DELIVERED, NULL);
        }
}

static enum verdict verdict_of(enum mqtt_reason reason)
{
    return reason < MQTT_FAILED                                            ? VERDICT_DELIVERED
           : reason == MQTT_BAD_TOPIC || reason == MQTT_BAD_PAYLOAD_FORMAT ? VERDICT_REJECTED
           : reason == MQTT_QUOTA_EXCEEDED                                 ? VERDICT_UNAVAILABLE
                                                                           : VERDICT_RETRY;
}

bool publisher_take(struct publisher *publisher, const struct mqtt_packet *packet, struct error *err)
{
    enum mqtt_type type = packet->type;
    const struct mqtt_answer *answer = &packet->answer;
    size_t index = answer->id - 1U;
    if (!publisher->batch || index >= publisher->progress.len ||
        publisher->progress.data[index] != (type == MQTT_PUBCOMP ? AWAITS_COMPLETION : AWAITS_ACK))
        return (publisher->resumed && type == MQTT_PUBCOMP) ||
               error_set(err, ERR_UNAVAILABLE, "the broker acknowledged a message that was not under way");
    enum verdict verdict = verdict_of(answer->reason);
    if (type == MQTT_PUBREC && verdict == VERDICT_DELIVERED) {
        release_id(publisher, answer->id);
        publisher->progress.data[index] = AWAITS_COMPLETION;
        return true;
    }
    if (verdict != VERDICT_DELIVERED) {
        error_set(err, ERR_UNAVAILABLE, "the broker refused the message: %s",
                  mqtt_reason_text(answer->reason));
        blame(publisher, index, publisher_fault_of(answer->reason, "limit"));
    }
    batch_mark(publisher->batch, index, verdict, verdict == VERDICT_DELIVERED ? NULL : err->message);
    publisher->progress.data[index] = DONE;
    publisher->unacknowledged--;
    publisher->halted |= verdict != VERDICT_DELIVERED && verdict != VERDICT_REJECTED;
    return true;
}
