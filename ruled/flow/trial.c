#include "ruled/flow/trial.h"

#include "common/clock.h"
#include "common/packed.h"
#include "ruled/flow/flows.h"
#include "ruled/flow/variables.h"
#include "ruled/flow/waiting.h"

enum { MOST_REPORTED = 1000, MOST_REPORTED_BYTES = 8 * MIB };

/* The test's own copy of a block's shelf, or of some variables. */
struct copy {
    const struct block *block;
    struct bytes flow_id;
    struct shelf *shelf;
    struct variables *variables;
};

struct findings {
    struct builder items;
    size_t bytes;
};

struct trial {
    struct flow *flow;
    VECTOR(struct copy) copies;
    struct findings steps, would_send, log, debug;
    const struct block *arrived; /* the last step is a message's arrival there, and it has not left yet */
    bool has_replied, is_truncated;
};

static void trial_release(struct trial *trial)
{
    VECTOR_EACH(copy, &trial->copies) {
        variables_free(copy->variables);
        shelf_free(copy->shelf);
    }
    free(trial->copies.items);
    flow_free(trial->flow);
}

struct flow *trial_flow(const struct trial *trial)
{
    return trial->flow;
}

struct variables *trial_variables(struct trial *trial, struct bytes flow_id)
{
    VECTOR_EACH(copy, &trial->copies)
        if (copy->variables && bytes_equal(copy->flow_id, flow_id))
            return copy->variables;
    const struct flow *live = flows_find(NULL, flow_id);
    struct copy copy = {.flow_id = flow_id, .shelf = NEW(shelf)};
    copy.variables = !flow_id.len ? variables_copy(flows_globals(), copy.shelf)
                     : live       ? variables_copy(live->variables, copy.shelf)
                                  : variables_new(copy.shelf, MOST_FLOW_VARIABLE_BYTES);
    VECTOR_ADD(&trial->copies, copy);
    return copy.variables;
}

struct shelf *trial_shelf(struct trial *trial, const struct block *block)
{
    VECTOR_EACH(copy, &trial->copies)
        if (copy->block == block)
            return copy->shelf;
    struct shelf *shelf = NEW(shelf);
    VECTOR_ADD(&trial->copies, (struct copy){block, .shelf = shelf});
    return shelf;
}

bool trial_take_reply(struct trial *trial)
{
    bool is_first = !trial->has_replied;
    trial->has_replied = true;
    return is_first;
}

static bool report(struct trial *trial, struct findings *list, struct value item)
{
    SCOPED(buffer) packed = {0};
    if (list->bytes <= MOST_REPORTED_BYTES && list->items.value.len < MOST_REPORTED)
        value_pack(&packed, item);
    list->bytes += packed.len;
    bool fits = packed.len && list->bytes <= MOST_REPORTED_BYTES;
    if (fits)
        builder_add(&list->items, value_copy(list->items.arena, item));
    trial->is_truncated |= !fits;
    return fits;
}

static bool add_step(const struct visit *visit, struct value port, struct value msg)
{
    struct trial *trial = visit->run->trial;
    return report(trial, &trial->steps,
                  OBJECT(visit->arena, {"flow", value_string(visit->block->flow_id)},
                         {"node", value_string(visit->block->id)}, {"port", port}, {"msg", msg}));
}

void trial_note_visit(const struct visit *visit)
{
    visit->run->trial->arrived = add_step(visit, NULL_VALUE, visit->msg) ? visit->block : NULL;
}

void trial_note_pass(const struct visit *visit, size_t port, struct value msg)
{
    struct trial *trial = visit->run->trial;
    trial->steps.items.value.len -= TAKE(trial->arrived) == visit->block;
    add_step(visit, value_string(visit->block->ports[port].name), msg);
}

void trial_note_entry(struct trial *trial, enum flow_shelf where, struct value entry)
{
    report(trial, where == SHELF_LOG ? &trial->log : &trial->debug, entry);
}

void block_would_send(struct visit *visit, struct value what)
{
    struct builder item = builder_object(visit->arena);
    builder_append(&item, BYTES("node"), value_string(visit->block->id));
    builder_append(&item, BYTES("type"), value_text(visit->block->type->name));
    EACH_MEMBER(member, what)
        builder_put(&item, member->key, member->value);
    report(visit->run->trial, &visit->run->trial->would_send, item.value);
}

static struct slot *first_due(const struct trial *trial)
{
    struct slot *first = NULL;
    VECTOR_EACH(copy, &trial->copies)
        LIST_EACH(slot, &copy->shelf->by_age, slot, node)
            if (slot->due < (first ? first->due : FOREVER))
                first = slot;
    return first;
}

static struct block *first_block(const struct flow *flow, struct bytes node)
{
    EACH_BLOCK(block, flow)
        if (node.data ? bytes_equal(block->id, node) : block->type->category == TRIGGER)
            return block;
    return NULL;
}

static void run_trial(struct trial *trial, struct block *first, struct value given)
{
    SCOPED(lone_run) lone;
    lone_run_start(&lone, clock_wall(), false);
    lone.run.trial = trial;
    struct visit visit = visit_new(
        &lone.run, &(struct opening){{random_u64(), 1}, lone.run.time, value_text(""), .actor = "api"});
    EACH_MEMBER(member, value_copy(&lone.arena, given))
        visit.msg = value_with(&lone.arena, visit.msg, member->key.data, member->value);
    visit.trail.device = value_bytes(value_get(visit.msg, "originator"));
    visit_start(&visit, first);
    for (struct slot *slot; !lone.run.has_ended && (slot = first_due(trial));)
        slot_expire(slot, waiting_expire, &lone.run);
}

static struct value outcome(struct trial *trial, struct arena *arena)
{
    struct value variables =
        OBJECT(arena, {"flow", variables_object(trial_variables(trial, trial->flow->id))},
               {"global", variables_object(trial_variables(trial, BYTES("")))});
    return OBJECT(arena, {"steps", trial->steps.items.value}, {"would_send", trial->would_send.items.value},
                  {"log", trial->log.items.value}, {"debug", trial->debug.items.value},
                  {"variables", variables},
                  {"truncated", trial->is_truncated ? value_bool(true) : UNDEFINED});
}

void flow_call_test(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct arena *arena = call_arena(call);
    struct bytes id = value_bytes(value_get(arguments, "id")),
                 node = value_bytes(value_get(arguments, "node"));
    struct value msg = value_get(arguments, "msg");
    struct fault fault;
    SCOPED(trial) trial = {
        flow_compile(id.len ? id : BYTES("(test)"), value_get(arguments, "flow"), true, &fault)};
    trial.steps = trial.would_send = trial.log = trial.debug = (struct findings){builder_array(arena)};
    struct block *first = trial.flow ? first_block(trial.flow, node) : NULL;
    if (trial.flow && !first)
        fault = (struct fault){"invalid", .field = "node",
                               .err = {ERR_INVALID, "node: name one of the flow's nodes"}};
    if (first && value_is_set(msg) && msg.type != VALUE_OBJECT) {
        fault = (struct fault){"invalid", .field = "msg", .err = {ERR_INVALID, "msg: expected an object"}};
        first = NULL;
    }
    if (first)
        run_trial(&trial, first, msg);
    call_reply(call, first ? outcome(&trial, arena) : fault_describe(&fault, arena));
}
