#include "common/clock.h"
#include "mqttd/admin/admin.h"
#include "mqttd/admin/scan.h"
#include "mqttd/journal.h"
#include "mqttd/routing/router.h"
#include "proto/mqtt/codes.h"

enum { PATIENCE_MS = 3000 };

struct progress {
    int64_t deadline; /* for waiting for room */
    uint64_t ticket;
};

static struct message message_of(const struct scan *scan, struct value given)
{
    return (struct message){
        .time = clock_wall(),
        .flags = value_get(given, "flags").large,
        .topic = text_argument(given, "topic"),
        .payload = text_argument(given, "payload"),
        .properties = text_argument(given, "properties"),
        .origin = {.clientid = text_argument(given, "clientid"), .tenant = scan->tenant->name},
    };
}

static struct value outcome_of(struct arena *arena, const struct message *message, enum routing routing)
{
    if (routing == ROUTED)
        return OBJECT(arena, {"id", value_copy(arena, value_text(id_text(message->id).text))});
    bool taken = routing == ROUTED_TO_NOBODY;
    return OBJECT(arena, {"reason_code", value_int(taken ? MQTT_NO_SUBSCRIBERS : MQTT_QUOTA_EXCEEDED)},
                  {"message", value_text(taken ? "no_matching_subscribers" : "quota_exceeded")});
}

static bool publish_one(struct scan *scan)
{
    struct progress *progress = scan->state;
    struct value messages = value_get(scan->arguments, "messages");
    if (scan->data.value.len == messages.len)
        return false;
    struct publication publication = {
        .parcel.message = message_of(scan, messages.items[scan->data.value.len]), .tenant = scan->tenant};
    enum routing routing = router_publish(&publication);
    scan->rests = routing == ROUTING_BUSY && clock_steady() < progress->deadline;
    if (!scan->rests)
        builder_add(&scan->data, outcome_of(scan->data.arena, &publication.parcel.message, routing));
    if (publication.durable)
        progress->ticket = journal_ticket();
    return true;
}

static void end_publishing(struct scan *scan)
{
    reply_after_commit(scan->call, ((struct progress *)scan->state)->ticket, scan->data.value);
}

void admin_publish(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct scan *scan = scan_new(call, arguments, sizeof(struct progress));
    ((struct progress *)scan->state)->deadline = clock_steady() + PATIENCE_MS;
    scan_start(scan, publish_one, end_publishing);
}
