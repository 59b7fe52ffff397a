/* clock: the time, in milliseconds since 1970. */
#pragma once

#include "common/base.h"

/* What the system says; it can step. For stamps that people and targets see. */
int64_t clock_wall(void);

/* The wall clock at this process's start, run on without steps. For durations and deadlines;
 * a stored reading still means something after a restart. */
int64_t clock_steady(void);
int64_t clock_steady_at(int64_t monotonic);

/* These are a few milliseconds behind and much quicker to read: for what is asked of each message. */
int64_t clock_wall_roughly(void);
int64_t clock_monotonic_roughly(void); /* from no particular start, as libuv's */

struct time_text {
    char text[40];
};

struct time_text clock_rfc3339(int64_t ms); /* UTC, as in 2027-01-02T15:04:05.678Z */
