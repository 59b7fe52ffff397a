/* The on_change block. */
#include <math.h>

#include "ruled/flow/run.h"
#include "ruled/flow/types.h"
#include "ruled/sql/operators.h"

enum { MOST_KEYS = 100000, MOST_BYTES = 64 * MIB, PORT_UNCHANGED = PORT_OWN };
enum { PASSED, DIRECTION, PARTS }; /* of a key's slot */

struct on_change {
    struct value given_value, given_key;
    double deadband, hysteresis;
    bool first;
    const struct operand *value, *key;
};

static const struct field fields[] = {
    FIELD_AS(on_change, given_value, "value", .preset = "{\"path\": \"msg.payload\"}",
             .doc = "The value that is watched."),
    FIELD_AS(on_change, given_key, "key", .preset = "{\"path\": \"msg.topic\"}",
             .doc = "A value; each is watched by itself."),
    FIELD(on_change, deadband, .preset = "0",
          .doc = "A number must differ by more than this from the last that passed."),
    FIELD(on_change, hysteresis, .preset = "0", .doc = "And by this much more if it has turned round."),
    FIELD(on_change, first, .preset = "true", .doc = "Whether a key's first message passes."),
    {0},
};

static bool prepare(struct setup *setup, void *config)
{
    struct on_change *own = config;
    return setup_operand(setup, "value", own->given_value, &own->value) &&
           setup_operand(setup, "key", own->given_key, &own->key);
}

static bool differs(const struct on_change *own, struct arena *arena, struct value value,
                    const struct value *last, int64_t *direction)
{
    if (value_is_number(value) && value_is_number(last[PASSED]) && (own->deadband || own->hysteresis)) {
        double change = real_of(value) - real_of(last[PASSED]);
        *direction = change > 0 ? 1 : -1;
        return fabs(change) > own->deadband + (*direction == -last[DIRECTION].integer ? own->hysteresis : 0);
    }
    struct error ignored;
    struct run run;
    run_start(&run, &dialects[DIALECT_PAYLOAD], arena, &ignored);
    return order_of(&run, value, last[PASSED]) != 0 || run.failed;
}

static void run_on_change(struct visit *visit)
{
    const struct on_change *own = visit->block->config;
    struct bytes key;
    struct value value;
    if (!block_evaluate_key(visit, own->key, &key) || !block_evaluate(visit, own->value, &value))
        return;
    if (value.type == VALUE_UNDEFINED) {
        block_fail(visit, "invalid_value", "the message lacks the value that is watched");
        return;
    }
    value = value_storable(visit->arena, value);
    struct shelf *shelf = visit_shelf(visit);
    struct value last = slot_value(shelf_find(shelf, key), visit->arena);
    int64_t direction = 0;
    bool changed = !last.len || differs(own, visit->arena, value, last.items, &direction);
    if (changed)
        shelf_put_value(shelf, key, value_array((struct value[PARTS]){value, value_int(direction)}, PARTS),
                        FOREVER);
    while (shelf->slots.count > MOST_KEYS || shelf->bytes > MOST_BYTES)
        shelf_remove(shelf_oldest(shelf));
    block_pass(visit, changed && (last.len || own->first) ? PORT_OUT : PORT_UNCHANGED, visit->msg);
}

const struct block_type on_change_block = {
    .name = "on_change",
    .doc = "Passes a message only if a value has changed.",
    .category = LOGIC,
    .ports = CHOICES("unchanged"),
    .fields = fields,
    .config_size = sizeof(struct on_change),
    .prepare = prepare,
    .run = run_on_change,
};
