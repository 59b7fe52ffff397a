/* receipt: the packet ids of a session's incoming QoS 2 messages that are routed and not yet released.
 * A persistent session's changes are added to the next commit. */
#pragma once

#include "mqttd/session/session.h"

bool receipt_exists(const struct session *session, uint16_t id);
size_t receipt_count(const struct session *session);
void receipt_add(struct session *session, uint16_t id);
bool receipt_remove(struct session *session, uint16_t id); /* false if there is none */
void receipt_remove_all(struct session *session);

MUST_USE bool receipts_load(struct error *err);
