/* cron: schedules written "minute hour day month weekday", perhaps with a second in front, or as @hourly,
 * @daily, @weekly, @monthly, @yearly or "@every 90s". */
#pragma once

#include "common/bytes.h"
#include "common/error.h"

enum cron_part { CRON_SECOND, CRON_MINUTE, CRON_HOUR, CRON_DAY, CRON_MONTH, CRON_WEEKDAY, CRON_PARTS };

struct cron {
    uint64_t allowed[CRON_PARTS]; /* a bit for each value */
    bool either_day;              /* both the day and the weekday are given, so one of them is enough */
    int64_t every_ms;             /* otherwise 0. It fires at each multiple since 1970 */
};

MUST_USE bool cron_parse(struct bytes text, struct cron *out, struct error *err);

/* How many seconds a zone is east of UTC at some time. */
typedef int32_t cron_offset_fn(const void *zone, int64_t at_seconds);

/* The first time, in ms, that is later than `after_ms`. It goes by the zone's clocks, so it fires in no hour
 * that they skip and twice in one that they repeat. INT64_MAX if it never fires. */
int64_t cron_next(const struct cron *cron, int64_t after_ms, cron_offset_fn *offset, const void *zone);
