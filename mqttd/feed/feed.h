/* feed: the messages that rules want, gathered into batches. outlet.h takes them from there. */
#pragma once

#include "common/error.h"
#include "proto/message.h"

MUST_USE bool feed_open(uint64_t rules_digest, struct error *err);

enum feed_room { FEED_OPEN, FEED_BUSY, FEED_DROPPING, FEED_REFUSING };

/* What rules_engine.backpressure_policy makes of one more message. */
enum feed_room feed_room(bool durable);
bool feed_is_ahead(void);     /* of a ruled that is working: its publishers need not be read for a moment */
uint64_t feed_position(void); /* of the last message */
void feed_count_dropped(uint64_t messages);
uint64_t feed_dropped(void);

/* Returns the message's position. One at QoS 1 or 2 will be in the next commit, which is the caller's to ask
 * for. */
struct id feed_add(const struct message *message);
/* The same for a packed change to the rules, which leaves them with that digest. */
void feed_mark(struct bytes change, uint64_t rules_digest);
void feed_tick(void); /* tells the rules the time, behind all that waits */
void feed_seal(void); /* ends the open batch now, rather than with the turn */
