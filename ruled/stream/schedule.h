/* schedule: when a rule runs, by its cron, duration and cronDatetimeRange, in the server's time zone. */
#pragma once

#include "ruled/stream/options.h"

struct schedule;

/* *out lies in the arena, and is NULL for a rule that always runs. A duration without cron counts from
 * `started`. */
MUST_USE bool schedule_compile(struct arena *arena, const struct rule_options *options, int64_t started,
                               struct schedule **out, struct error *err);

/* The first time from `time` on at which it runs, so `time` itself during a run; FOREVER if there is none.
 * Accepts NULL. */
int64_t schedule_next_run(struct schedule *schedule, int64_t time);
