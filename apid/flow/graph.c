#include "apid/flow/graph.h"

#include "apid/flow/fault.h"
#include "common/vector.h"

struct edge {
    struct edge *next;
    struct vertex *to;
    const struct flow *flow;
    struct value node; /* the block at its far end */
    bool waits, is_call;
};

struct vertex {
    struct bytes name; /* kind:name */
    struct edge *edges;
    bool is_in_draft;
    uint32_t seen[2]; /* by which search, before and after that had passed an event */
};

/* Where a search has come to, and how. */
struct step {
    const struct edge *edge;
    const struct step *previous;
    bool passed_event;
};

struct graph {
    struct arena *arena, steps;
    const struct flow *draft;
    struct map vertices;
    uint32_t search;
    VECTOR(const struct step *) reached;
};

static void graph_release(struct graph *graph)
{
    map_release(&graph->vertices);
    arena_release(&graph->steps);
    free(graph->reached.items);
}

static struct vertex *vertex_named(struct graph *graph, struct bytes name)
{
    struct vertex *vertex = MAP_GET(&graph->vertices, name, vertex, name);
    if (!vertex) {
        vertex = ARENA_NEW(graph->arena, vertex);
        vertex->name = name;
        map_add(&graph->vertices, &vertex->name);
    }
    return vertex;
}

static bool is_call(struct value use)
{
    return value_is_set(value_get(use, "returns"));
}

static void add_flow(struct graph *graph, const struct flow *flow)
{
    struct map calls = {0};
    EACH_ITEM(use, value_get(flow->report, "uses")) {
        struct bytes *node = arena_alloc(graph->arena, sizeof(*node));
        *node = text_in(*use, "node");
        if (is_call(*use) && !map_find(&calls, *node))
            map_add(&calls, node);
    }
    EACH_ITEM(item, value_get(flow->report, "edges")) {
        struct vertex *from = vertex_named(graph, text_in(*item, "from"));
        struct edge *edge = ARENA_NEW(graph->arena, edge);
        *edge = (struct edge){from->edges,
                              vertex_named(graph, text_in(*item, "to")),
                              flow,
                              value_get(*item, "node"),
                              value_is_true(value_get(*item, "waits")),
                              map_find(&calls, text_in(*item, "node")) != NULL};
        from->edges = edge;
        from->is_in_draft |= flow == graph->draft;
    }
    map_release(&calls);
}

static bool is_a(const struct vertex *vertex, const char *kind)
{
    struct bytes name = vertex->name;
    return bytes_is(bytes_cut(&name, ':'), kind);
}

typedef bool follows_fn(const struct edge *edge);

static void step_along(struct graph *graph, const struct edge *edge, const struct step *previous)
{
    bool passed_event = is_a(edge->to, "event") || (previous && previous->passed_event);
    if (edge->to->seen[passed_event] == graph->search)
        return;
    edge->to->seen[passed_event] = graph->search;
    struct step *step = ARENA_NEW(&graph->steps, step);
    *step = (struct step){edge, previous, passed_event};
    VECTOR_ADD(&graph->reached, step);
}

/* Fills .reached, breadth first. With `first`, it sets out only along the edges of that flow. */
static void search(struct graph *graph, const struct vertex *from, const struct flow *first,
                   follows_fn *follows)
{
    graph->search++;
    graph->reached.count = 0;
    arena_reset(&graph->steps);
    for (const struct edge *edge = from->edges; edge; edge = edge->next)
        if ((!first || edge->flow == first) && follows(edge))
            step_along(graph, edge, NULL);
    for (uint32_t i = 0; i < graph->reached.count; i++)
        for (const struct edge *edge = graph->reached.items[i]->edge->to->edges; edge; edge = edge->next)
            if (follows(edge))
                step_along(graph, edge, graph->reached.items[i]);
}

static bool is_any(const struct edge *edge)
{
    (void)edge;
    return true;
}

static bool is_prompt_link(const struct edge *edge)
{
    return is_a(edge->to, "link") && !edge->waits;
}

static const struct loop_kind {
    const char *code, *advice;
    follows_fn *follows;
    bool has_event;
} loop_kinds[] = {
    {"flow_cycle", "an event leads to itself", is_any, true},
    {"cycle_sync", "links form a loop without a delay", is_prompt_link, false},
};

static struct value describe_loop(struct arena *arena, const struct loop_kind *kind, const struct step *last)
{
    const struct step *step = last;
    const char *way = arena_printf(arena, "%.*s", SHOW(last->edge->to->name));
    while (step->previous) {
        step = step->previous;
        way = arena_printf(arena, "%.*s -> %.400s", SHOW(step->edge->to->name), way);
    }
    return fault_at(arena, kind->code, OBJECT(arena, {"node", step->edge->node}), "%s: %.*s -> %s",
                    kind->advice, SHOW(last->edge->to->name), way);
}

static struct value find_loop(struct graph *graph, const struct vertex *from)
{
    for (const struct loop_kind *kind = loop_kinds; kind < loop_kinds + ARRAY_LEN(loop_kinds); kind++) {
        search(graph, from, graph->draft, kind->follows);
        VECTOR_EACH(step, &graph->reached)
            if ((*step)->edge->to == from && (*step)->passed_event == kind->has_event)
                return describe_loop(graph->arena, kind, *step);
    }
    return UNDEFINED;
}

/* What lies behind another call returns to that one. */
static bool keeps_caller(const struct edge *edge)
{
    return !edge->is_call && (is_a(edge->to, "link") || is_a(edge->to, "return"));
}

static bool lists(struct value names, struct bytes name)
{
    EACH_ITEM(each, names)
        if (bytes_equal(value_bytes(*each), name))
            return true;
    return false;
}

static struct value check_call(struct graph *graph, const struct flow *caller, struct value call)
{
    struct arena *arena = graph->arena;
    const char *link = arena_printf(arena, "link:%.*s", SHOW(text_in(call, "name")));
    search(graph, vertex_named(graph, bytes_of(link)), NULL, keeps_caller);
    VECTOR_EACH(step, &graph->reached) {
        const struct edge *edge = (*step)->edge;
        struct bytes name = bytes_skip(edge->to->name, strlen("return:"));
        if (!is_a(edge->to, "return") || lists(value_get(call, "returns"), name) ||
            (edge->flow != graph->draft && caller != graph->draft))
            continue;
        struct value at = edge->flow == graph->draft
                              ? OBJECT(arena, {"node", edge->node}, {"field", value_text("name")})
                              : value_with(arena, call, "field", value_text("returns"));
        return fault_at(arena, "invalid", at,
                        "%s/%.*s returns \"%.*s\", which its caller %s/%.*s does not declare",
                        edge->flow->id.data, SHOW(value_bytes(edge->node)), SHOW(name), caller->id.data,
                        SHOW(text_in(call, "node")));
    }
    return UNDEFINED;
}

static struct value check_calls(struct graph *graph, const struct flow *caller)
{
    struct value fault = UNDEFINED;
    EACH_ITEM(use, value_get(caller->report, "uses"))
        if (is_call(*use) && value_is_set(fault = check_call(graph, caller, *use)))
            break;
    return fault;
}

struct value graph_check(struct arena *arena, const struct flow *draft)
{
    SCOPED(graph) graph = {.arena = arena, .draft = draft};
    add_flow(&graph, draft);
    LIST_EACH(flow, flows_deployed(), flow, node)
        if (!bytes_equal(flow->id, draft->id))
            add_flow(&graph, flow);

    struct value fault = check_calls(&graph, draft);
    LIST_EACH(flow, flows_deployed(), flow, node)
        if (!value_is_set(fault) && !bytes_equal(flow->id, draft->id))
            fault = check_calls(&graph, flow);
    MAP_EACH(vertex, &graph.vertices, vertex, name)
        if (!value_is_set(fault) && vertex->is_in_draft)
            fault = find_loop(&graph, vertex);
    return fault;
}
