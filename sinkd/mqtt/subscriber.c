#include "sinkd/mqtt/subscriber.h"

#include <endian.h>

#include "common/clock.h"
#include "common/topic.h"

/* For a message that the broker wants acknowledged. */
struct receipt {
    uint16_t id;
    uint8_t qos;
    uint32_t uncommitted; /* by so many sources */
};

#define EACH_SUBSCRIPTION(each, subscriber) LIST_EACH(each, &(subscriber)->subscriptions, subscription, node)

/* Above the ids of a batch's rows, which start at 1. */
static uint16_t next_id(struct subscriber *subscriber)
{
    subscriber->last_id = subscriber->last_id > MOST_ROWS_IN_BATCH && subscriber->last_id < UINT16_MAX
                              ? subscriber->last_id + 1
                              : MOST_ROWS_IN_BATCH + 1;
    return subscriber->last_id;
}

static uint16_t send_filter(struct subscriber *subscriber, enum mqtt_type type, struct mqtt_filter filter)
{
    SCOPED(buffer) item = {0};
    uint16_t len = htobe16((uint16_t)filter.text.len);
    buffer_add(&item, (struct bytes){(const char *)&len, sizeof(len)});
    buffer_add(&item, filter.text);
    if (type == MQTT_SUBSCRIBE)
        buffer_add_char(&item, (char)filter.options);
    struct mqtt_packet packet = {type, .list = {next_id(subscriber), .items = buffer_bytes(&item)}};
    mqtt_encode(channel_output(subscriber->channel), subscriber->version, &packet);
    return packet.list.id;
}

static bool leaves_out_echoes(const struct subscription *subscription)
{
    return subscription->parameters->no_local && !subscription->is_shared;
}

void subscription_renew(struct subscription *subscription)
{
    struct subscriber *subscriber = subscription->subscriber;
    struct mqtt_filter filter = {bytes_of(subscription->parameters->topic),
                                 (uint8_t)subscription->parameters->qos};
    if (subscriber->version == MQTT_V5)
        filter.options |= OPTION_RETAIN_AS_PUBLISHED | OPTION_RETAINED_IF_NEW |
                          (leaves_out_echoes(subscription) ? OPTION_NO_LOCAL : 0);
    if (subscriber->channel && !subscription->id)
        subscription->id = send_filter(subscriber, MQTT_SUBSCRIBE, filter);
}

static bool is_wanted(const struct subscriber *subscriber, struct bytes filter)
{
    EACH_SUBSCRIPTION(each, subscriber)
    if (bytes_is(filter, each->parameters->topic))
        return true;
    return false;
}

/* At the end of the turn, as a source that is being changed stops and starts within one. */
static void unsubscribe_ended(struct task *task)
{
    struct subscriber *subscriber = CONTAINER_OF(task, subscriber, tidy);
    if (!subscriber->channel || !subscriber->subscriptions.first)
        return;
    VECTOR_EACH(filter, &subscriber->ended) {
        if (!is_wanted(subscriber, *filter))
            send_filter(subscriber, MQTT_UNSUBSCRIBE, (struct mqtt_filter){*filter});
        bytes_free(*filter);
    }
    subscriber->ended.count = 0;
}

static void tidy_soon(struct subscriber *subscriber)
{
    subscriber->tidy.run = unsubscribe_ended;
    loop_defer(&subscriber->tidy);
}

void subscriber_join(struct subscriber *subscriber, struct channel *channel)
{
    subscriber->channel = channel;
    EACH_SUBSCRIPTION(each, subscriber)
    subscription_renew(each);
    tidy_soon(subscriber);
}

void subscriber_lose(struct subscriber *subscriber, const char *reason)
{
    subscriber->channel = NULL;
    subscriber->receipts.len = 0;
    EACH_SUBSCRIPTION(each, subscriber)
    {
        each->id = 0;
        each->receipts.len = 0;
        source_down(each->source, reason);
    }
}

void subscriber_release(struct subscriber *subscriber)
{
    loop_cancel(&subscriber->tidy);
    VECTOR_EACH(filter, &subscriber->ended)
        bytes_free(*filter);
    free(subscriber->ended.items);
    buffer_release(&subscriber->receipts);
    echoes_release(&subscriber->echoes);
}

struct subscription *subscription_new(struct subscriber *subscriber, const struct mqtt_source *parameters,
                                      struct source *source, struct arena *arena)
{
    struct subscription *subscription = ARENA_NEW(arena, subscription);
    struct bytes given = bytes_of(parameters->topic), filter = topic_without_share(given);
    *subscription =
        (struct subscription){subscriber, .parameters = parameters, source, filter, filter.len != given.len};
    list_append(&subscriber->subscriptions, &subscription->node);
    return subscription;
}

bool subscription_end(struct subscription *subscription)
{
    struct subscriber *subscriber = subscription->subscriber;
    bool is_settled = !subscription->receipts.len;
    list_remove(&subscriber->subscriptions, &subscription->node);
    buffer_release(&subscription->receipts);
    VECTOR_ADD(&subscriber->ended, bytes_copy(bytes_of(subscription->parameters->topic)));
    tidy_soon(subscriber);
    return is_settled;
}

static struct receipt *receipts(const struct subscriber *subscriber)
{
    return (struct receipt *)subscriber->receipts.data;
}

static size_t receipt_count(const struct subscriber *subscriber)
{
    return subscriber->receipts.len / sizeof(struct receipt);
}

static void acknowledge(struct subscriber *subscriber)
{
    size_t done = 0;
    for (; done < receipt_count(subscriber) && !receipts(subscriber)[done].uncommitted; done++) {
        struct receipt receipt = receipts(subscriber)[done];
        mqtt_encode_ack(channel_output(subscriber->channel), subscriber->version,
                        receipt.qos == 2 ? MQTT_PUBREC : MQTT_PUBACK, receipt.id, MQTT_OK);
    }
    if (done)
        buffer_drop(&subscriber->receipts, done * sizeof(struct receipt));
    subscriber->acknowledged += done;
}

void subscription_commit(void *state, size_t count, uint64_t tag)
{
    (void)tag;
    struct subscription *subscription = state;
    struct subscriber *subscriber = subscription->subscriber;
    const uint64_t *numbers = (const uint64_t *)subscription->receipts.data;
    for (size_t i = 0; i < count; i++)
        if (numbers[i])
            receipts(subscriber)[numbers[i] - subscriber->acknowledged - 1].uncommitted--;
    buffer_drop(&subscription->receipts, count * sizeof(*numbers));
    acknowledge(subscriber);
}

/* MQTT 5 and Mosquitto's bridge mode have the broker leave them out. */
void subscriber_expect_echo(struct subscriber *subscriber, const struct mqtt_publish *sent)
{
    if (subscriber->version == MQTT_V5 || subscriber->config->bridge_mode)
        return;
    EACH_SUBSCRIPTION(each, subscriber)
    {
        if (leaves_out_echoes(each) && topic_matches(each->filter, sent->topic)) {
            echoes_expect(&subscriber->echoes, sent->topic, sent->payload);
            return;
        }
    }
}

/* Returns whether a commit will follow. */
static bool hand_over(struct subscription *subscription, const struct mqtt_publish *publish, uint64_t number)
{
    const struct member columns[] = {
        {BYTES("server"), value_text(subscription->subscriber->config->server)},
        {BYTES("dup"), value_bool(publish->dup)},
        {BYTES("retain"), value_bool(publish->retain)},
        {BYTES("message_received_at"), value_int(clock_wall())},
    };
    bool is_taken = publish->qos || source_has_room(subscription->source);
    source_add(subscription->source,
               &(struct arrival){publish->payload, publish->topic, value_object(columns, ARRAY_LEN(columns)),
                                 .publish = publish});
    if (is_taken)
        buffer_add(&subscription->receipts, (struct bytes){(const char *)&number, sizeof(number)});
    return is_taken;
}

/* Without any source, what a kept session holds is left for one that may come. */
static void take_publish(struct subscriber *subscriber, const struct mqtt_publish *publish)
{
    struct receipt receipt = {publish->id, publish->qos};
    uint64_t number = publish->qos ? subscriber->acknowledged + receipt_count(subscriber) + 1 : 0;
    bool is_echo = echoes_take(&subscriber->echoes, publish->topic, publish->payload);
    EACH_SUBSCRIPTION(each, subscriber)
    if (topic_matches(each->filter, publish->topic) && !(is_echo && leaves_out_echoes(each)))
        receipt.uncommitted += hand_over(each, publish, number);
    if (!publish->qos || !subscriber->subscriptions.first)
        return;
    buffer_add(&subscriber->receipts, (struct bytes){(const char *)&receipt, sizeof(receipt)});
    acknowledge(subscriber);
}

static bool take_suback(struct subscriber *subscriber, const struct mqtt_list *answer, struct error *err)
{
    enum mqtt_reason reason = answer->items.len ? (uint8_t)answer->items.data[0] : MQTT_FAILED;
    EACH_SUBSCRIPTION(each, subscriber)
    {
        if (each->id != answer->id)
            continue;
        each->id = 0;
        if (reason < MQTT_FAILED) {
            source_up(each->source);
            return true;
        }
        error_set(err, ERR_UNAVAILABLE, "the broker refused the subscription to %s: %s",
                  each->parameters->topic, mqtt_reason_text(reason));
        source_down(each->source, err->message);
        return !each->receipts.len;
    }
    return true;
}

bool subscriber_take(struct subscriber *subscriber, const struct mqtt_packet *packet, struct error *err)
{
    if (packet->type == MQTT_PUBLISH)
        take_publish(subscriber, &packet->publish);
    else if (packet->type == MQTT_PUBREL)
        mqtt_encode_ack(channel_output(subscriber->channel), subscriber->version, MQTT_PUBCOMP,
                        packet->answer.id, MQTT_OK);
    return packet->type != MQTT_SUBACK || take_suback(subscriber, &packet->list, err);
}
