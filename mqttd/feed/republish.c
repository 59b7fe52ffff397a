#include "mqttd/feed/republish.h"

#include "common/topic.h"
#include "mqttd/config.h"
#include "mqttd/journal.h"
#include "mqttd/routing/router.h"
#include "proto/mqtt/property.h"

struct outcome {
    struct peer *ruled;
    uint64_t lease;
    struct buffer verdicts, reasons;
    struct waiter waiter;
    struct node node;
};

static struct list uncommitted;

static bool check_message(const struct message *message, struct error *err)
{
    if (!topic_check_name(message->topic, err))
        return false;
    if (topic_is_reserved(message->topic))
        return error_set(err, ERR_INVALID, "only Weir itself publishes to \"%.*s\"", SHOW(message->topic));
    if ((message->flags & MESSAGE_QOS) > 2)
        return error_set(err, ERR_INVALID, "QoS must be 0, 1 or 2");
    if (message->topic.len + message->properties.len + message->payload.len > MAX_PACKET_SIZE)
        return error_set(err, ERR_INVALID, "a message may have at most %d bytes", MAX_PACKET_SIZE);
    if (message->properties.len && property_check_all(message->properties, MQTT_PUBLISH) != MQTT_OK)
        return error_set(err, ERR_INVALID, "its MQTT properties are not valid");
    return true;
}

static enum verdict publish_row(const struct message *message, bool *durable, struct error *err)
{
    if (!check_message(message, err))
        return VERDICT_REJECTED;
    struct publication publication = {.parcel.message = *message,
                                      .tenant = tenant_get(message->origin.tenant),
                                      .skips_rules = true,
                                      .cannot_wait = !journal_is_full()};
    if (message->flags & MESSAGE_DIRECT)
        publication.parcel.message.flags &= ~(uint64_t)MESSAGE_RETAIN;
    if (router_publish(&publication) > ROUTED_TO_NOBODY) {
        error_set(err, ERR_FULL, "mqttd is at its disk bound");
        return VERDICT_UNAVAILABLE;
    }
    *durable |= publication.durable;
    return VERDICT_DELIVERED;
}

static void outcome_free(struct outcome *outcome)
{
    if (list_holds(&uncommitted, &outcome->node))
        list_remove(&uncommitted, &outcome->node);
    journal_cancel(&outcome->waiter);
    buffer_release(&outcome->verdicts);
    buffer_release(&outcome->reasons);
    free(outcome);
}

static void send_verdict(struct waiter *waiter)
{
    struct outcome *outcome = CONTAINER_OF(waiter, outcome, waiter);
    struct verdict_record verdict = {.lease = outcome->lease};
    if (outcome->reasons.len) {
        verdict.verdicts = buffer_bytes(&outcome->verdicts);
        verdict.reasons = buffer_bytes(&outcome->reasons);
    }
    peer_send(outcome->ruled, RECORD_VERDICT, &verdict);
    outcome_free(outcome);
}

void republish_lease(struct peer *ruled, const struct lease_record *lease)
{
    struct outcome *outcome = NEW(outcome);
    *outcome = (struct outcome){.ruled = ruled, .lease = lease->id, .waiter.run = send_verdict};
    bool durable = false, held_back = false;
    struct bytes rest = lease->rows;
    for (uint64_t i = 0; i < lease->count; i++) {
        struct record record;
        struct error err;
        enum verdict verdict = VERDICT_REJECTED;
        if (held_back)
            verdict = VERDICT_UNTRIED;
        else if (record_read(&rest, &record) && record.type == RECORD_ROW)
            verdict = publish_row(&record.row.message, &durable, &err);
        else
            error_set(&err, ERR_DAMAGED, "the row cannot be read");
        buffer_add_char(&outcome->verdicts, (char)verdict);
        if (verdict != VERDICT_DELIVERED && verdict != VERDICT_UNTRIED)
            buffer_add(&outcome->reasons, (struct bytes){err.message, strlen(err.message) + 1});
        held_back |= lease->ordered && verdict == VERDICT_UNAVAILABLE;
    }
    if (durable) {
        list_append(&uncommitted, &outcome->node);
        journal_wait(&outcome->waiter, journal_ticket());
    } else {
        send_verdict(&outcome->waiter);
    }
}

void republish_abandon(void)
{
    LIST_EACH(outcome, &uncommitted, outcome, node)
        outcome_free(outcome);
}
