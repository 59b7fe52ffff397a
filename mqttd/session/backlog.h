/* backlog: a persistent session's deliveries in the store: each unfinished one at QoS 1 or 2, and whatever
 * else did not fit in memory. */
#pragma once

#include "mqttd/session/queue.h"

MUST_USE bool backlog_start(struct error *err);

void backlog_add(struct queue *queue, const struct delivery *delivery, struct offer *offer);
void backlog_release(struct queue *queue, const struct delivery *delivery);
void backlog_remove(struct queue *queue, const struct delivery *delivery);
void backlog_remove_all(struct queue *queue);

/* Reads the next page into the queue and pumps it, later. Does nothing while it is already at that. */
void backlog_fetch(struct queue *queue);
void backlog_cancel_fetch(struct queue *queue);
