/* event: what happens in the broker, as sources for rules. An event travels as a message with MESSAGE_EVENT,
 * on its .topic; a rule may also name it by its .alias. */
#pragma once

#include "common/bytes.h"

enum event_kind {
    EVENT_CONNECTED,
    EVENT_DISCONNECTED,
    EVENT_CONNACK,
    EVENT_AUTHENTICATED,
    EVENT_AUTHORIZED,
    EVENT_SUBSCRIBED,
    EVENT_UNSUBSCRIBED,
    EVENT_DELIVERED,
    EVENT_ACKED,
    EVENT_MESSAGE_DROPPED,
    EVENT_DELIVERY_DROPPED,
    EVENT_ALARM_ACTIVATED,
    EVENT_ALARM_DEACTIVATED,
    EVENT_KINDS,
};

struct event_type {
    const char *name; /* its `event` column */
    const char *topic, *alias;
    const char *doc;
    const char *columns; /* between spaces; ruled adds timestamp, node and metadata */
};

extern const struct event_type event_types[EVENT_KINDS];

struct bytes event_alias(struct bytes topic); /* .data is NULL if it has none */
