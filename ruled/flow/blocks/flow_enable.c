/* The flow_enable block. apid owns the configuration, so the visit waits on the shelf while apid is asked. */
#include "common/clock.h"
#include "ruled/control.h"
#include "ruled/flow/flows.h"
#include "ruled/flow/types.h"

enum { MOST_SWITCHES = 6, PERIOD_MS = 60000, ASK_AGAIN_MS = 2000, MOST_WAITING = 1000 };

struct flow_enable {
    const char *given;
    enum { ENABLE, DISABLE } state;
    const struct template *flow;
};

static const struct field fields[] = {
    FIELD_AS(flow_enable, given, "flow", .required = true, .min = 1, .max = 256,
             .doc = "The id of another flow, or a template."),
    FIELD(flow_enable, state, .choices = CHOICES("enable", "disable"), .preset = "enable",
          .doc = "What it becomes."),
    {0},
};

static bool prepare(struct setup *setup, void *config)
{
    struct flow_enable *own = config;
    return setup_flow(setup, own->given, UNDEFINED, &own->flow);
}

static void pass_switched(struct visit *visit, struct bytes flow, bool changed)
{
    const struct flow_enable *own = visit->block->config;
    struct value result =
        OBJECT(visit->arena, {"flow", value_string(flow)}, {"enabled", value_bool(own->state == ENABLE)},
               {"changed", value_bool(changed)});
    block_pass(visit, PORT_OUT, block_with_metadata(visit, "flow_enable", result));
}

struct request {
    struct arena arena;
    struct bytes flow_id, node, key;
    struct value answer;
};

static void take_answer(struct visit *visit, void *context)
{
    const struct request *request = context;
    struct bytes code = value_bytes(value_get(request->answer, "error")),
                 message = value_bytes(value_get(request->answer, "message"));
    if (code.len)
        block_fail(visit, arena_copy(visit->arena, code).data, "%.*s", SHOW(message));
    else
        pass_switched(visit, block_slot_name(request->key),
                      value_is_true(value_get(request->answer, "changed")));
}

static void on_answer(void *context, struct value answer, const struct error *err)
{
    struct request *request = context;
    struct block *block = flow_block(flows_find(NULL, request->flow_id), request->node);
    SCOPED(lone_run) lone;
    lone_run_start(&lone, clock_wall(), false);
    request->answer = answer;
    if (block && !err)
        block_take(&lone.run, block, request->key, take_answer, request);
    arena_release(&request->arena);
    free(request);
}

/* Also for a visit whose answer has not come, since apid was away or ruled has restarted. */
static void ask(struct visit *visit, struct bytes key)
{
    const struct flow_enable *own = visit->block->config;
    if (!block_wait(visit, key, visit_now(visit) + ASK_AGAIN_MS, MOST_WAITING) || !control_apid())
        return;
    struct request *request = NEW(request);
    request->flow_id = arena_copy(&request->arena, visit->block->flow_id);
    request->node = arena_copy(&request->arena, visit->block->id);
    request->key = arena_copy(&request->arena, key);
    peer_call(control_apid(), "flow.switch",
              OBJECT(visit->arena, {"flow", value_string(block_slot_name(key))},
                     {"enabled", value_bool(own->state == ENABLE)}, {"by", value_string(request->flow_id)}),
              on_answer, request);
}

/* Each switch of the last minute has a slot. */
static bool may_switch(struct visit *visit)
{
    struct shelf *shelf = visit_shelf(visit);
    for (int i = 0; i < MOST_SWITCHES; i++) {
        struct bytes key = {&(char){(char)i}, 1};
        if (!shelf_find(shelf, key)) {
            shelf_put_value(shelf, key, NULL_VALUE, visit_now(visit) + PERIOD_MS);
            return true;
        }
    }
    return false;
}

static void run(struct visit *visit)
{
    const struct flow_enable *own = visit->block->config;
    struct bytes id;
    if (!block_render_flow(visit, own->flow, &id))
        return;
    const struct flow *flow = flows_find(visit->run, id);
    bool changes = flow && flow->enabled != (own->state == ENABLE);
    if (bytes_equal(id, visit->block->flow_id)) {
        block_fail(visit, "self_reference", "a flow cannot switch itself");
    } else if (block_is_tested(visit)) {
        block_would_send(visit, OBJECT(visit->arena, {"flow", value_string(id)},
                                       {"enabled", value_bool(own->state == ENABLE)}));
        pass_switched(visit, id, changes);
    } else if (!may_switch(visit)) {
        block_fail(visit, "limit", "a block may ask for %d switches a minute", MOST_SWITCHES);
    } else {
        ask(visit, block_slot_key(visit, 'v', id, visit_key(visit)));
    }
}

const struct block_type flow_enable_block = {
    .name = "flow_enable",
    .doc = "Switches another flow on or off.",
    .category = ACTION,
    .risk = RISK_CONTROL,
    .fields = fields,
    .config_size = sizeof(struct flow_enable),
    .prepare = prepare,
    .run = run,
    .expire = ask,
};
