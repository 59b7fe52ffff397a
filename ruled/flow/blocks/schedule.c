/* The schedule block. It stores nothing, so the ticks that ruled misses are skipped. */
#include "common/clock.h"
#include "common/cron.h"
#include "ruled/feed.h"
#include "ruled/flow/run.h"
#include "ruled/flow/types.h"
#include "ruled/sql/functions/zones.h"
#include "ruled/ticker.h"

enum { LOOK_MS = 1000 }; /* the wall clock may step */

struct ticking {
    int64_t every_ms;
    const char *cron_text, *timezone;

    struct cron cron;
    struct named_zone *zone; /* NULL for UTC */
    struct block *block;
    struct timer timer;
    int64_t next, last_seen;
};

static const struct field fields[] = {
    FIELD(ticking, every_ms, .min = 10, .max = 366LL * 24 * 3600 * 1000,
          .doc = "It fires at each multiple of this since 1970."),
    FIELD_AS(ticking, cron_text, "cron",
             .doc = "Instead: minute, hour, day, month and weekday, perhaps with a second in front."),
    FIELD(ticking, timezone, .doc = "The zone of cron, such as Europe/Paris. Without it, UTC."),
    {0},
};

static void release_zone(void *zone)
{
    named_zone_free(zone);
}

static bool prepare(struct setup *setup, void *config)
{
    struct ticking *own = config;
    own->block = setup->block;
    own->cron.every_ms = own->every_ms;
    if (!own->every_ms == !own->cron_text)
        return setup_refuse(setup, own->every_ms ? "cron" : "every_ms", "give either every_ms or cron");
    if (own->cron_text && !cron_parse(bytes_of(own->cron_text), &own->cron, setup->err))
        return error_prefix(setup->err, "cron");
    if (!own->timezone)
        return true;
    if (own->every_ms)
        return setup_refuse(setup, "timezone", "only cron has one");
    own->zone = named_zone_load(bytes_of(own->timezone), setup->err);
    setup_own(setup, own->zone, release_zone);
    return own->zone || error_prefix(setup->err, "timezone");
}

static int32_t offset_of(const void *zone, int64_t at_seconds)
{
    return zone ? named_zone_offset(zone, at_seconds) : 0;
}

static void fire(struct ticking *own, int64_t now)
{
    SCOPED(lone_run) lone;
    lone_run_start(&lone, now, false);
    const char *topic = arena_printf(&lone.arena, "schedule/%s", own->block->id.data);
    struct visit visit = visit_new(
        &lone.run,
        &(struct opening){{random_u64(), 1}, now, value_text(topic), value_int(own->next), .actor = "timer"});
    visit_start(&visit, own->block);
}

static void look(struct timer *timer)
{
    struct ticking *own = CONTAINER_OF(timer, ticking, timer);
    int64_t now = clock_wall();
    bool is_due = own->next && now >= own->next;
    if (is_due && now - own->next < own->block->flow->late_after_ms && feed_is_open())
        fire(own, now);
    if (is_due || !own->next || now < own->last_seen - CLOCK_STEP_MS)
        own->next = cron_next(&own->cron, now, offset_of, own->zone);
    own->last_seen = now;
    timer_start(timer, MIN(own->next - now, LOOK_MS));
}

static void install(struct block *block)
{
    struct ticking *own = block->config;
    own->timer.run = look;
    if (block->flow->enabled)
        look(&own->timer);
}

static void uninstall(struct block *block)
{
    timer_stop(&((struct ticking *)block->config)->timer);
}

const struct block_type schedule_block = {
    .name = "schedule",
    .doc = "Starts a run at set times, with the time in milliseconds as its payload.",
    .category = TRIGGER,
    .fields = fields,
    .config_size = sizeof(struct ticking),
    .prepare = prepare,
    .install = install,
    .uninstall = uninstall,
};
