#include "ruled/flow/methods.h"

#include "ruled/checkpoint.h"
#include "ruled/flow/blocks/timer.h"
#include "ruled/flow/flows.h"
#include "ruled/flow/types.h"
#include "ruled/flow/variables.h"
#include "ruled/patience.h"
#include "ruled/rules/ruleset.h"

enum { CHANGE_WAIT_MS = 2000 };

void flow_call_check(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct fault fault;
    AUTO(flow) flow =
        flow_compile(value_bytes(value_get(arguments, "id")), value_get(arguments, "flow"), true, &fault);
    call_reply(call, flow ? flow_report(flow, call_arena(call)) : fault_describe(&fault, call_arena(call)));
}

void flow_call_blocks(void *context, struct call *call, struct value arguments)
{
    (void)context, (void)arguments;
    call_reply(call, block_types_describe(call_arena(call)));
}

void flow_call_timers(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct value limit = value_get(arguments, "limit");
    call_reply(call, timers_describe(call_arena(call), value_get(arguments, "offset").large,
                                     limit.type == VALUE_INT ? limit.large : UINT32_MAX));
}

static void tell_metrics(struct call *call, struct flow *flow, struct value arguments)
{
    (void)arguments;
    struct arena *arena = call_arena(call);
    struct builder nodes = builder_object(arena);
    EACH_BLOCK(block, flow) {
        const struct block_counters *count = &block->count;
        builder_append(&nodes, block->id,
                       OBJECT(arena, {"in", value_uint(count->in)}, {"out", value_uint(count->out)},
                              {"error", value_uint(count->error)}, {"too_old", value_uint(count->too_old)}));
    }
    call_reply(call, OBJECT(arena, {"nodes", nodes.value},
                            {"waiting", value_uint(flow->shelves[SHELF_WAITING]->slots.count)}));
}

static void tell_entries(struct call *call, const struct shelf *shelf)
{
    struct builder entries = builder_array(call_arena(call));
    LIST_EACH(slot, &shelf->by_age, slot, node)
        builder_add(&entries, slot_value(slot, entries.arena));
    call_reply(call, entries.value);
}

static void tell_log(struct call *call, struct flow *flow, struct value arguments)
{
    (void)arguments;
    tell_entries(call, flow->shelves[SHELF_LOG]);
}

static void tell_debug(struct call *call, struct flow *flow, struct value arguments)
{
    (void)arguments;
    tell_entries(call, flow->shelves[SHELF_DEBUG]);
}

static void tell_variables(struct call *call, struct flow *flow, struct value arguments)
{
    (void)arguments;
    call_reply(call, variables_object(flow->variables));
}

static void mute(struct call *call, struct flow *flow, struct value arguments)
{
    struct bytes node = value_bytes(value_get(arguments, "node"));
    struct block *block = flow_block(flow, node);
    if (!block || block->type != &debug_block) {
        call_refuse(call, ERR_NOT_FOUND, "the flow has no debug block \"%.*s\"",
                    SHOW(bytes_head_of_text(node, 64)));
        return;
    }
    block->is_muted = !value_is_true(value_get(arguments, "active"));
    const struct value choice[] = {value_int(flow->version), value_bool(block->is_muted)};
    shelf_put_value(flow->shelves[SHELF_MUTED], node, value_array(choice, ARRAY_LEN(choice)), FOREVER);
    checkpoint_now();
    call_reply(call, UNDEFINED);
}

enum question { METRICS, LOG, DEBUG, VARIABLES, MUTE };

static bool answer(struct call *call, struct value arguments, uint64_t question, bool last_chance)
{
    static void (*const answers[])(struct call *, struct flow *,
                                   struct value) = {[METRICS] = tell_metrics,
                                                    [LOG] = tell_log,
                                                    [DEBUG] = tell_debug,
                                                    [VARIABLES] = tell_variables,
                                                    [MUTE] = mute};
    struct value digest = value_get(arguments, "digest");
    if (!last_chance && value_is_set(digest) && catalog_digest(ruleset_catalog()) != digest.large)
        return false;
    struct flow *flow = flows_find(NULL, value_bytes(value_get(arguments, "id")));
    if (flow)
        answers[question](call, flow, arguments);
    else
        call_refuse(call, ERR_UNAVAILABLE, "ruled has not come to this flow yet; try again");
    return true;
}

void flow_call_metrics(void *context, struct call *call, struct value arguments)
{
    (void)context;
    answer_within(CHANGE_WAIT_MS, call, arguments, METRICS, answer);
}

void flow_call_log(void *context, struct call *call, struct value arguments)
{
    (void)context;
    answer_within(CHANGE_WAIT_MS, call, arguments, LOG, answer);
}

void flow_call_debug(void *context, struct call *call, struct value arguments)
{
    (void)context;
    answer_within(CHANGE_WAIT_MS, call, arguments, DEBUG, answer);
}

void flow_call_mute(void *context, struct call *call, struct value arguments)
{
    (void)context;
    answer_within(CHANGE_WAIT_MS, call, arguments, MUTE, answer);
}

void flow_call_variables(void *context, struct call *call, struct value arguments)
{
    (void)context;
    if (value_is_set(value_get(arguments, "id")))
        answer_within(CHANGE_WAIT_MS, call, arguments, VARIABLES, answer);
    else
        call_reply(call, variables_object(flows_globals()));
}
