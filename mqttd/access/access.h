/* access: what a session may do. Each question is answered here, by the rules in force at that moment. */
#pragma once

#include "mqttd/session/session.h"
#include "proto/mqtt/packet.h"

/* Before sessions are loaded. */
MUST_USE bool access_start(struct error *err);
void access_stop(void);

bool access_may_publish(const struct session *session, const struct mqtt_publish *publish);
/* The filter is without any "$share/name/". */
bool access_may_subscribe(const struct session *session, struct bytes filter, uint8_t qos);

/* Takes over the hold on a will, which may be NULL, and gives it back if it may be published now. */
struct parcel *access_screen_will(const struct session *session, struct parcel *will);

bool access_ask_about_delivery(const struct session *session, struct bytes topic, uint8_t least,
                               uint8_t most);

/* Through a subscription with some QoS from `least` to `most`. */
static inline bool access_may_receive(const struct session *session, struct bytes topic, uint8_t least,
                                      uint8_t most)
{
    return (!session->identity && !session->tenant->access_rules) ||
           access_ask_about_delivery(session, topic, least, most);
}
