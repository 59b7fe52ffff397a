/* subscription: a session's subscriptions, in memory and, for a persistent session, in the store. */
#pragma once

#include "common/error.h"
#include "mqttd/routing/interest.h"
#include "proto/mqtt/packet.h"

bool subscription_is_shared(struct bytes filter);
struct bytes subscription_share_name(struct bytes filter); /* .data is NULL unless it is shared */
bool subscription_is_valid(struct bytes filter);
/* What topics are matched against: the filter less any "$share/name/" or "$queue/". */
struct bytes subscription_topics(struct bytes filter);

/* Adds or replaces one with a valid filter, and returns whether it is new. */
bool subscription_put(struct session *session, struct mqtt_filter filter, uint32_t identifier);
bool subscription_remove(struct session *session, struct bytes filter); /* false if there is none */
void subscription_remove_all(struct session *session);

MUST_USE bool subscriptions_load(struct error *err);
