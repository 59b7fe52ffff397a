#include <inttypes.h>

#include "ruled/sql/stages/feed.h"

static void add_stage(struct builder *stages, const char *name, const char *detail)
{
    builder_add(stages, OBJECT(stages->arena, {"name", value_text(name)}, {"detail", value_text(detail)}));
}

static const char *describe_window(struct arena *arena, const struct plan *plan)
{
    const struct window *window = &plan->window;
    const char *unit = window->kind == COUNTING ? "rows" : "ms";
    const char *sizes =
        window->kind == STATE ? "" : arena_printf(arena, " of %" PRId64 " %s", window->length, unit);
    return arena_printf(arena, "%s%s, %s", window_names[window->kind], sizes,
                        plan->folds && !plan->collects ? "incremental" : "buffered");
}

static const char *describe_join(struct arena *arena, const struct relation *relation)
{
    const char *way = relation->lookup_column.data ? "looked up"
                      : relation->own_keys.count   ? "hashed"
                                                   : "every pair";
    return arena_printf(arena, "%s JOIN %s, %s", join_names[relation->join], relation->name.data, way);
}

static void add_stages(struct builder *stages, const struct plan *plan)
{
    struct arena *arena = stages->arena;
    if (plan->event_time)
        add_stage(stages, "watermark",
                  arena_printf(arena, "waits %" PRId64 " ms for late rows", plan->late_tolerance_ms));
    if (plan->analytic_count)
        add_stage(stages, "analytic", arena_printf(arena, "calls: %u", plan->analytic_count));
    if (plan->window.filter)
        add_stage(stages, "filter", "FILTER");
    if (plan->statement->where && plan->where_filters)
        add_stage(stages, "filter", "WHERE");
    if (plan->window.kind)
        add_stage(stages, "window", describe_window(arena, plan));
    for (uint32_t i = 1; i < plan->relation_count; i++)
        add_stage(stages, "join", describe_join(arena, &plan->relations[i]));
    if (plan->statement->where && !plan->where_filters)
        add_stage(stages, "filter", "WHERE");
    if (plan->keys.count || plan->aggregates.count)
        add_stage(stages, "aggregate",
                  arena_printf(arena, "keys: %u, aggregates: %u", plan->keys.count, plan->aggregates.count));
    if (plan->having)
        add_stage(stages, "having", "HAVING");
    if (plan->order)
        add_stage(stages, "order", "ORDER BY");
}

struct value plan_explain(const struct statement *statement, struct arena *arena)
{
    struct builder stages = builder_array(arena);
    if (statement->plan)
        add_stages(&stages, statement->plan);
    else if (statement->where)
        add_stage(&stages, "filter", "WHERE");
    add_stage(&stages, "project", "SELECT");
    return stages.value;
}
