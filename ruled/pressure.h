/* pressure: what ruled does as its share of the disk, or the memory in front of it, fills.
 *
 * At 80% of the share an alarm rises. At 90% the outboxes that hold the space are full: their QoS 0 rows are
 * dropped, and mqttd holds back the QoS 1 and 2 publishes that would feed them. The rest of the share is for
 * what was already acknowledged. At 100%, or while commits lag, the whole feed waits. */
#pragma once

#include "common/loop.h"
#include "common/settings.h"

/* `on_blocked` is told when the set of full outboxes has changed. */
void pressure_open(const struct settings *settings, void (*on_blocked)(void), struct task *on_relief);

/* Looks again, and asks for a checkpoint if much is waiting for one. Returns whether the feed may go on;
 * if not, `on_relief` is deferred when it is worth asking again. */
bool pressure_allows_input(void);
/* So much waits for the disk that even a batch that is under way should pause. */
bool pressure_is_urgent(void);
int64_t pressure_allowance(void); /* its share of the disk, in bytes */
