#include "ruled/flow/blocks/timer.h"

#include "common/clock.h"
#include "ruled/flow/blocks/triggers.h"
#include "ruled/flow/clock.h"
#include "ruled/flow/flows.h"
#include "ruled/flow/types.h"

enum { LONGEST_SHORT_MS = 60000 };

enum pool { SHORT, LONG, KEYED, POOLS }; /* each has a bound */

/* A timer's slot. The seed is the id of the message that it will make. */
enum { NAME, KEY, LENGTH, SEED_HIGH, SEED_LOW, ORIGINATOR, DURABLE, PARTS };

static struct {
    const char *shelf_name, *setting;
    struct shelf *shelf;
    int64_t most;
} pools[POOLS] = {
    [SHORT] = {"short_timers", "max_short_timers"},
    [LONG] = {"long_timers", "max_long_timers"},
    [KEYED] = {"keyed_timers", "max_keyed_timers"},
};

static void run_out(void *owner, const struct slot *slot)
{
    (void)owner;
    SCOPED(lone_run) lone;
    lone_run_start(&lone, flows_time(), slot->is_saved);
    struct arena *arena = &lone.arena;
    const struct value *timer = slot_value(slot, arena).items;
    lone.run.lineage.held = lone.run.lineage.durable |= value_is_true(timer[DURABLE]);
    struct bytes name = value_bytes(timer[NAME]);
    struct opening opening = {{timer[SEED_HIGH].large, timer[SEED_LOW].large},
                              lone.run.time,
                              value_text(arena_printf(arena, "timer/%.*s", SHOW(name))),
                              OBJECT(arena, {"name", timer[NAME]}, {"key", timer[KEY]}),
                              .originator = value_bytes(timer[ORIGINATOR]),
                              .actor = "timer"};
    struct visit visit = visit_new(&lone.run, &opening);
    flows_address(&lone.run, "timer", name, trigger_start_at, &visit);
}

void timers_open(const struct flows_settings *settings)
{
    const int64_t most[POOLS] = {settings->max_short_timers, settings->max_long_timers,
                                 settings->max_keyed_timers};
    for (enum pool pool = 0; pool < POOLS; pool++) {
        pools[pool].most = most[pool];
        pools[pool].shelf = shelf_named(bytes_of(pools[pool].shelf_name));
        shelf_watch(pools[pool].shelf, run_out, NULL);
    }
}

struct value timers_describe(struct arena *arena, size_t offset, size_t limit)
{
    struct builder data = builder_array(arena);
    int64_t now = flow_clock(), wall = clock_wall();
    size_t count = 0;
    for (enum pool pool = 0; pool < POOLS; pool++) {
        LIST_EACH(slot, &pools[pool].shelf->by_age, slot, node) {
            if (count++ < offset || data.value.len >= limit)
                continue;
            const struct value *timer = slot_value(slot, arena).items;
            builder_add(&data,
                        OBJECT(arena, {"name", timer[NAME]}, {"key", timer[KEY]}, {"ms", timer[LENGTH]},
                               {"remaining_ms", value_int(MAX(slot->due - now, 0))},
                               {"due_at", value_int(slot->due - now + wall)}));
        }
    }
    return OBJECT(arena, {"count", value_uint(count)}, {"data", data.value});
}

struct timer_settings {
    const char *name, *given_key;
    enum { START, CANCEL } op;
    int64_t ms;
    const struct operand *key;
};

static const struct field fields[] = {
    FIELD(timer_settings, name, .required = true, .check = setup_check_name,
          .doc = "The timer, shared by all flows."),
    FIELD(timer_settings, op, .choices = CHOICES("start", "cancel"), .preset = "start",
          .doc = "Starting a running timer restarts it."),
    FIELD(timer_settings, ms, .preset = "60000", .max = LONGEST_WAIT_MS,
          .doc = "Its length, unless msg.ms gives one."),
    FIELD_AS(timer_settings, given_key, "key", .max = 256,
             .doc = "A template; each key is a timer of its own."),
    {0},
};

static bool prepare(struct setup *setup, void *config)
{
    struct timer_settings *own = config;
    struct value key =
        own->given_key ? OBJECT(setup->arena, {"template", value_text(own->given_key)}) : UNDEFINED;
    return setup_operand(setup, "key", key, &own->key);
}

static bool read_length(struct visit *visit, int64_t *ms)
{
    struct value given = value_get(visit->msg, "ms");
    if (!value_is_set(given))
        return true;
    double length = given.type == VALUE_INT     ? (double)given.integer
                    : given.type == VALUE_FLOAT ? given.real
                                                : -1;
    bool is_length = length >= 0 && length <= LONGEST_WAIT_MS;
    if (is_length)
        *ms = (int64_t)length;
    else
        block_fail(visit, "invalid_value", "msg.ms: expected 0 to %d milliseconds", LONGEST_WAIT_MS);
    return is_length;
}

static bool set_timer(struct visit *visit, const struct timer_settings *own, struct bytes key, int64_t ms)
{
    enum pool pool = key.len ? KEYED : ms <= LONGEST_SHORT_MS ? SHORT : LONG;
    struct shelf *shelf = pools[pool].shelf;
    struct bytes slot_key = block_slot_key(visit, 't', bytes_of(own->name), key);
    if (own->op == START && shelf->slots.count >= pools[pool].most && !shelf_find(shelf, slot_key)) {
        block_fail(visit, "queue_full", "too many timers: %u are running; see flows.%s", shelf->slots.count,
                   pools[pool].setting);
        return false;
    }
    for (enum pool other = 0; other < POOLS; other++)
        if (own->op == CANCEL || other != pool)
            shelf_remove(shelf_find(pools[other].shelf, slot_key));
    const struct value timer[PARTS] = {
        [NAME] = value_text(own->name),
        [KEY] = key.len ? value_string(key) : NULL_VALUE,
        [LENGTH] = value_int(ms),
        [SEED_HIGH] = value_uint(visit->trail.key.high),
        [SEED_LOW] = value_uint(visit->trail.key.low),
        [ORIGINATOR] = value_string(visit->trail.device),
        [DURABLE] = value_bool(visit->run->lineage.durable),
    };
    if (own->op == START)
        shelf_put_value(shelf, slot_key, value_array(timer, PARTS), visit_now(visit) + ms);
    return true;
}

static void run(struct visit *visit)
{
    const struct timer_settings *own = visit->block->config;
    struct bytes key;
    int64_t ms = own->ms;
    if (block_ignores_late(visit) || !block_evaluate_key(visit, own->key, &key) ||
        (own->op == START && !read_length(visit, &ms)))
        return;
    if (block_is_tested(visit))
        block_would_send(visit, OBJECT(visit->arena, {"name", value_text(own->name)},
                                       {"key", key.len ? value_string(key) : NULL_VALUE},
                                       {"op", value_text(own->op == START ? "start" : "cancel")},
                                       {"ms", own->op == START ? value_int(ms) : UNDEFINED}));
    else if (!set_timer(visit, own, key, ms))
        return;
    block_pass(visit, PORT_OUT, visit->msg);
}

const struct block_type timer_block = {
    .name = "timer",
    .doc = "Starts, restarts or cancels a named timer.",
    .category = ACTION,
    .fields = fields,
    .config_size = sizeof(struct timer_settings),
    .prepare = prepare,
    .run = run,
};
