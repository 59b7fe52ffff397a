#include "ruled/pressure.h"

#include <inttypes.h>

#include "common/alarm.h"
#include "common/clock.h"
#include "common/disk.h"
#include "ruled/checkpoint.h"
#include "ruled/outbox/outbox.h"

enum {
    ALARM_PERCENT = 80,
    FULL_PERCENT = 90,
    EASING_PERCENT = 5, /* a state ends this far below where it starts, so that it does not flutter */
    COMMIT_AT = 1 * MIB,
    MOST_PENDING = 8 * MIB,
    MEASURE_MS = 200,
    PAUSE_MS = 2,
};

static const struct settings *node;
static void (*report_blocked)(void);
static struct task *relief;
static int64_t allowance, measured_at;
static bool alarmed, full, paused;

static void on_timer(struct timer *fired);
static struct timer timer = {.run = on_timer};

static bool is_past(int64_t held, int percent, bool was)
{
    return held >= allowance / 100 * (percent - (was ? EASING_PERCENT : 0));
}

static void mark_full_outboxes(void)
{
    bool changed = false;
    LIST_EACH(outbox, outboxes(), outbox, node) {
        bool takes_space =
            outbox->buried_recently || queue_amount(&outbox->queue).bytes > (uint64_t)allowance / 100;
        changed |= outbox->full != (full && takes_space);
        outbox->full = full && takes_space;
        if (!full)
            outbox->buried_recently = 0;
    }
    if (changed)
        report_blocked();
}

static void set_alarm(const char *name, bool active, int64_t held, const char *effect)
{
    if (active)
        alarm_raise(name, "queued rows and dead letters take %" PRId64 " of %" PRId64 " KB; %s", held / KIB,
                    allowance / KIB, effect);
    else
        alarm_clear(name);
}

bool pressure_allows_input(void)
{
    struct store *store = checkpoint_store();
    int64_t now = clock_steady(), used = store_used_bytes(store),
            pending = (int64_t)store_pending_bytes(store);
    int64_t held = used + pending + (int64_t)queues_unsaved_bytes();
    bool measure = now - measured_at >= MEASURE_MS;
    if (measure) {
        allowance = disk_allowance(node, SHARE_RULED, used);
        measured_at = now;
    }
    if (measure || full != is_past(held, FULL_PERCENT, full)) {
        alarmed = is_past(used, ALARM_PERCENT, alarmed) || is_past(held, FULL_PERCENT, full);
        full = is_past(held, FULL_PERCENT, full);
        set_alarm("disk_filling:ruled", alarmed, held, "see which action's target is away");
        set_alarm("disk_full:ruled", full, held,
                  "publishes for the actions that hold them now wait, or at QoS 0 are dropped");
        mark_full_outboxes();
    }

    if (store_uncommitted_bytes(store) >= COMMIT_AT)
        checkpoint_now();
    paused = held >= allowance || pending >= MOST_PENDING;
    if (paused || !timer_is_running(&timer))
        timer_start(&timer, pending >= MOST_PENDING && !store_trouble(store) ? PAUSE_MS : MEASURE_MS);
    return !paused;
}

bool pressure_is_urgent(void)
{
    return store_pending_bytes(checkpoint_store()) >= MOST_PENDING;
}

int64_t pressure_allowance(void)
{
    return disk_allowance(node, SHARE_RULED, store_used_bytes(checkpoint_store()));
}

static void on_timer(struct timer *fired)
{
    bool was_paused = paused;
    bool allowed = pressure_allows_input();
    if (allowed && !alarmed && !store_pending_bytes(checkpoint_store()) && !queues_unsaved_bytes())
        timer_stop(fired);
    if (allowed && was_paused)
        loop_defer(relief);
}

void pressure_open(const struct settings *settings, void (*on_blocked)(void), struct task *on_relief)
{
    node = settings;
    report_blocked = on_blocked;
    relief = on_relief;
    timer_start(&timer, 0);
}
