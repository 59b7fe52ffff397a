#include "ruled/stream/schedule.h"

#include "common/cron.h"
#include "common/dates.h"
#include "ruled/stream/schema.h"

struct span {
    int64_t begin, end;
};

struct schedule {
    struct cron *cron; /* or NULL */
    int64_t duration, started;
    struct tables ranges;

    int64_t asked; /* from then until the end of .run, that is the present run or the next */
    struct span run;
};

static bool read_bound(const char *text, int64_t *ms)
{
    return *ms > 0 || schema_read_time(&(struct schema){0}, value_text(text), ms);
}

static bool read_ranges(struct tables ranges, struct error *err)
{
    for (size_t i = 0; i < ranges.count; i++) {
        struct date_range *range = (struct date_range *)ranges.items + i;
        if (!read_bound(range->begin_text, &range->begin) || !read_bound(range->end_text, &range->end) ||
            range->begin >= range->end)
            return error_set(err, ERR_INVALID,
                             "cronDatetimeRange[%zu]: expected a begin and a later end, each as in "
                             "\"2030-06-26 10:00:00\"",
                             i);
    }
    return true;
}

bool schedule_compile(struct arena *arena, const struct rule_options *options, int64_t started,
                      struct schedule **out, struct error *err)
{
    *out = NULL;
    if (!options->cron && !options->duration.ms && !options->ranges.count)
        return true;
    struct schedule *schedule = *out = ARENA_NEW(arena, schedule);
    *schedule = (struct schedule){NULL, options->duration.ms, started, options->ranges};
    if (options->cron && !options->duration.ms)
        return error_set(err, ERR_INVALID, "cron: needs a duration, which says how long each run lasts");
    schedule->cron = options->cron ? ARENA_NEW(arena, cron) : NULL;
    if (options->cron && !cron_parse(bytes_of(options->cron), schedule->cron, err))
        return error_prefix(err, "cron");
    return read_ranges(options->ranges, err);
}

static int32_t local_offset(const void *zone, int64_t at_seconds)
{
    (void)zone;
    return zone_offset((struct zone){.is_local = true}, at_seconds);
}

/* These two give the span that holds the time, or else the next. */

static struct span next_turn(const struct schedule *schedule, int64_t time)
{
    if (!schedule->duration)
        return (struct span){time, FOREVER};
    if (!schedule->cron)
        return time < schedule->started + schedule->duration
                   ? (struct span){time, schedule->started + schedule->duration}
                   : (struct span){FOREVER, FOREVER};
    int64_t begin = cron_next(schedule->cron, time - schedule->duration, local_offset, NULL);
    return (struct span){begin, begin == FOREVER ? FOREVER : begin + schedule->duration};
}

static struct span next_range(const struct schedule *schedule, int64_t time)
{
    struct span next = {schedule->ranges.count ? FOREVER : time, FOREVER};
    for (size_t i = 0; i < schedule->ranges.count; i++) {
        const struct date_range *range = (const struct date_range *)schedule->ranges.items + i;
        if (range->end > time && range->begin < next.begin)
            next = (struct span){range->begin, range->end};
    }
    return next;
}

static struct span find_run(const struct schedule *schedule, int64_t time)
{
    for (;;) {
        struct span turn = next_turn(schedule, time), range = next_range(schedule, time);
        struct span both = {MAX(turn.begin, range.begin), MIN(turn.end, range.end)};
        if (both.begin == FOREVER)
            return (struct span){FOREVER, FOREVER};
        if (both.begin < both.end)
            return both;
        time = both.begin;
    }
}

int64_t schedule_next_run(struct schedule *schedule, int64_t time)
{
    if (!schedule)
        return time;
    if (time < schedule->asked || time >= schedule->run.end) {
        schedule->asked = time;
        schedule->run = find_run(schedule, time);
    }
    return MAX(time, schedule->run.begin);
}
