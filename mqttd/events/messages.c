/* Events about messages. They are MESSAGE_UNREPORTED, as is all that rules republish of them, so that no
 * chain of them can go on for ever. */
#include "common/clock.h"
#include "mqttd/client/publish.h"
#include "mqttd/events/report.h"
#include "mqttd/events/subject.h"
#include "mqttd/feed/feed.h"
#include "proto/properties.h"

enum { MOST_AWAITED_BYTES = 256 * MIB };

static size_t awaited_bytes;

static struct arena *begin(enum event_kind kind, const struct origin *about, const struct message *message)
{
    struct arena *arena = message->flags & MESSAGE_UNREPORTED ? NULL : event_begin(kind, about);
    if (!arena)
        return NULL;
    EVENT_ADD({"peerhost", event_text(origin_host(about))},
              {"id", value_copy(arena, value_text(id_text(message->id).text))},
              {"payload", value_string(message->payload)}, {"topic", value_string(message->topic)},
              {"qos", value_uint(message->flags & MESSAGE_QOS)},
              {"flags", OBJECT(arena, {"dup", value_bool(message->flags & MESSAGE_DUP)},
                               {"retain", value_bool(message->flags & MESSAGE_RETAIN)})},
              {"pub_props", properties_to_value(arena, message->properties)},
              {"publish_received_at", value_int(message->time)});
    return arena;
}

static void end(const struct message *message)
{
    event_end(message->flags & MESSAGE_QOS ? EVENT_STORED_SOON : EVENT_FLEETING, MESSAGE_UNREPORTED);
}

static void report_to(enum event_kind kind, const struct session *receiver, const struct message *message,
                      struct pair further)
{
    struct remote_text peer;
    struct origin about = subject_of(receiver, &peer);
    if (!begin(kind, &about, message))
        return;
    EVENT_ADD({"from_clientid", value_string(message->origin.clientid)},
              {"from_username", event_text(message->origin.username)}, further);
    end(message);
}

/* The message with the flags that one subscriber saw. */
static struct message as_sent(const struct parcel *parcel, const struct mqtt_publish *publish)
{
    struct message sent = parcel->message;
    sent.flags = (sent.flags & MESSAGE_UNREPORTED) | message_of_publish(publish).flags;
    return sent;
}

void report_delivery(const struct session *session, const struct parcel *parcel,
                     const struct mqtt_publish *publish)
{
    struct message sent = as_sent(parcel, publish);
    report_to(EVENT_DELIVERED, session, &sent, (struct pair){0});
}

void report_lost_delivery(const struct session *session, const struct parcel *parcel, const char *reason)
{
    report_to(EVENT_DELIVERY_DROPPED, session, &parcel->message, (struct pair){"reason", value_text(reason)});
}

void report_lost_message(const struct message *message, const char *reason)
{
    if (!begin(EVENT_MESSAGE_DROPPED, &message->origin, message))
        return;
    EVENT_ADD({"reason", value_text(reason)});
    end(message);
}

void report_lost_publish(const struct client *client, const struct mqtt_publish *publish, const char *reason)
{
    struct remote_text peer;
    struct message message = message_of_publish(publish);
    message.id = (struct id){random_u64(), random_u64()};
    message.time = clock_wall();
    message.origin = client_origin(client, &peer);
    report_lost_message(&message, reason);
}

void report_await_ack(struct delivery *delivery, struct parcel *parcel)
{
    if (awaited_bytes >= MOST_AWAITED_BYTES) {
        feed_count_dropped(1);
        return;
    }
    delivery->unreported = parcel_hold(parcel);
    awaited_bytes += parcel_size(parcel);
}

void report_forget_ack(struct delivery *delivery)
{
    if (!delivery->unreported)
        return;
    awaited_bytes -= parcel_size(delivery->unreported);
    parcel_drop(TAKE(delivery->unreported));
}

void report_ack(const struct session *session, struct delivery *delivery, const struct mqtt_answer *answer)
{
    SCOPED(arena) arena = {0};
    struct message sent = as_sent(delivery->unreported,
                                  &(struct mqtt_publish){.qos = delivery->qos, .retain = delivery->retain});
    report_to(EVENT_ACKED, session, &sent,
              (struct pair){"puback_props", properties_to_value(&arena, answer->properties)});
    report_forget_ack(delivery);
}
