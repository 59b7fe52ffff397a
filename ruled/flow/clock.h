/* clock: the time by which flows wait, in milliseconds. It is the wall clock less its steps, and goes on
 * across restarts, so a timer keeps its length and its deadline can be stored. */
#pragma once

#include "common/error.h"

MUST_USE bool flow_clock_open(struct error *err);
void flow_clock_save(void); /* with the next checkpoint */

int64_t flow_clock(void);
int64_t flow_clock_at(int64_t wall); /* what it read when something was stamped */
