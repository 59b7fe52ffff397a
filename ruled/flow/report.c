/* What apid needs to know of a flow to judge it beside the others. docs/architecture.md has the members. */
#include "ruled/flow/flow.h"

const char *const risk_names[] = {
    [RISK_NONE] = "none", [RISK_EXTERNAL] = "external", [RISK_CONTROL] = "control"};

struct value fault_describe(const struct fault *fault, struct arena *arena)
{
    struct value described =
        OBJECT(arena, {"code", value_text(fault->code)}, {"message", value_text(fault->err.message)},
               {"node", value_text(*fault->node ? fault->node : NULL)},
               {"field", value_text(*fault->field ? fault->field : NULL)});
    return OBJECT(arena, {"fault", described});
}

/* Undefined for a declaration or a use that messages do not travel by. */
static struct value end_of_edge(struct arena *arena, struct value item)
{
    struct bytes kind =
        value_is_true(value_get(item, "runs")) ? BYTES("input") : value_bytes(value_get(item, "kind"));
    bool carries = bytes_is(kind, "link") || bytes_is(kind, "event") || bytes_is(kind, "input") ||
                   bytes_is(kind, "return");
    return carries ? value_text(arena_printf(arena, "%.*s:%s", SHOW(kind), value_get(item, "name").chars))
                   : UNDEFINED;
}

static const struct block *block_of(const struct flow *flow, struct value item)
{
    return flow_block(flow, value_bytes(value_get(item, "node")));
}

static void add_edges(const struct flow *flow, struct value declared, struct builder *edges)
{
    struct arena *arena = edges->arena;
    struct value from = end_of_edge(arena, declared);
    if (!value_is_set(from))
        return;
    bool *at_all = arena_zalloc(arena, flow->block_count), *at_once = arena_zalloc(arena, flow->block_count);
    flow_walk(block_of(flow, declared), true, at_all);
    flow_walk(block_of(flow, declared), false, at_once);
    EACH_ITEM(use, flow->uses.value) {
        ptrdiff_t index = block_of(flow, *use) - flow->blocks;
        struct value to = at_all[index] ? end_of_edge(arena, *use) : UNDEFINED;
        if (value_is_set(to))
            builder_add(edges, OBJECT(arena, {"from", from}, {"to", to}, {"node", value_get(*use, "node")},
                                      {"waits", value_bool(!at_once[index])}));
    }
}

struct value flow_report(const struct flow *flow, struct arena *arena)
{
    struct builder from = builder_array(arena), edges = builder_array(arena);
    enum risk risk = RISK_NONE;
    EACH_BLOCK(block, flow) {
        risk = MAX(risk, block->type->risk);
        if (block->filter)
            builder_add(&from, value_text(block->filter));
    }
    EACH_ITEM(declared, flow->declares.value)
        add_edges(flow, *declared, &edges);
    return OBJECT(arena, {"from", from.value}, {"risk", value_text(risk_names[risk])},
                  {"warnings", flow->warnings.value}, {"declares", flow->declares.value},
                  {"uses", flow->uses.value}, {"edges", edges.value});
}
