/* ticker: asks mqttd to put the time into the feed when a window is due.
 *
 * Rules know no clock but the feed's. A tick waits behind any backlog, so a window closes after the messages
 * that arrived within it, however late ruled reads them. */
#pragma once

#include "common/base.h"

void ticker_open(void (*ask)(void));
void ticker_ask(void); /* for a tick now */

/* `due` is the feed time at which something next happens, or FOREVER. */
void ticker_aim(int64_t due, int64_t feed_time);

/* A feed time this far behind the last one is a step of the wall clock. */
enum { CLOCK_STEP_MS = 1000 };
