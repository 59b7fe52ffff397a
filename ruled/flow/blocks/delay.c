/* The blocks that make messages wait: delay and rate_limit. */
#include "ruled/flow/run.h"
#include "ruled/flow/types.h"

enum { MOST_DELAYED = 10000, MOST_KEYS = 100000, PORT_DROPPED = PORT_OWN };

static void go_on(struct visit *visit, struct bytes key)
{
    (void)key;
    block_pass(visit, PORT_OUT, visit->msg);
}

struct delay {
    int64_t ms;
};

static const struct field delay_fields[] = {
    FIELD(delay, ms, .required = true, .max = LONGEST_WAIT_MS, .doc = "How long each message waits."),
    {0},
};

static void run_delay(struct visit *visit)
{
    const struct delay *own = visit->block->config;
    block_wait(visit, visit_key(visit), visit_now(visit) + own->ms, MOST_DELAYED);
}

const struct block_type delay_block = {
    .name = "delay",
    .doc = "Passes each message on after a while. A loop needs one.",
    .category = LOGIC,
    .waits = true,
    .fields = delay_fields,
    .config_size = sizeof(struct delay),
    .run = run_delay,
    .expire = go_on,
};

struct rate_limit {
    int64_t rate, per_ms;
    struct value given_key;
    enum { EXCESS_DROPPED, EXCESS_DELAYED } excess;
    const struct operand *key;
};

static const struct field rate_limit_fields[] = {
    FIELD(rate_limit, rate, .required = true, .min = 1, .max = 1000000000,
          .doc = "Messages that pass in each period."),
    FIELD(rate_limit, per_ms, .preset = "1000", .min = 1, .max = LONGEST_WAIT_MS,
          .doc = "The period, which starts with its first message."),
    FIELD_AS(rate_limit, given_key, "key",
             .doc = "A value; each has a limit of its own. Without it all share one."),
    FIELD(rate_limit, excess, .choices = CHOICES("drop", "delay"), .preset = "drop",
          .doc = "Further messages go to the port dropped, or wait for a later period."),
    {0},
};

static bool prepare_rate_limit(struct setup *setup, void *config)
{
    struct rate_limit *own = config;
    return setup_operand(setup, "key", own->given_key, &own->key);
}

/* A key's slot holds the last period to which it has admitted messages, which may lie ahead. */
static void run_rate_limit(struct visit *visit)
{
    enum { START, COUNT, PARTS };
    const struct rate_limit *own = visit->block->config;
    struct bytes key;
    if (!block_evaluate_key(visit, own->key, &key))
        return;
    struct shelf *shelf = visit_shelf(visit);
    key = block_slot_key(visit, 'k', key, BYTES(""));
    struct value last = slot_value(shelf_find(shelf, key), visit->arena);
    int64_t now = visit_now(visit), start = now, count = 0;
    if (last.len && now < last.items[START].integer + own->per_ms) {
        bool is_full = last.items[COUNT].integer >= own->rate;
        start = last.items[START].integer + (is_full ? own->per_ms : 0);
        count = is_full ? 0 : last.items[COUNT].integer;
    }
    if (start > now && own->excess == EXCESS_DROPPED) {
        block_pass(visit, PORT_DROPPED, visit->msg);
        return;
    }
    if (start > now ? !block_wait(visit, visit_key(visit), start, MOST_KEYS)
                    : !last.len && !block_finds_room(visit, shelf, MOST_KEYS))
        return;
    shelf_put_value(shelf, key,
                    value_array((struct value[PARTS]){value_int(start), value_int(count + 1)}, PARTS),
                    start + own->per_ms);
    if (start <= now)
        block_pass(visit, PORT_OUT, visit->msg);
}

const struct block_type rate_limit_block = {
    .name = "rate_limit",
    .doc = "Lets only so many messages pass in a period.",
    .category = LOGIC,
    .ports = CHOICES("dropped"),
    .fields = rate_limit_fields,
    .config_size = sizeof(struct rate_limit),
    .prepare = prepare_rate_limit,
    .run = run_rate_limit,
    .expire = go_on,
};
