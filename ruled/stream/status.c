#include "ruled/stream/status.h"

#include "common/clock.h"
#include "ruled/sinks/type.h"
#include "ruled/stream/detour.h"
#include "ruled/stream/reader.h"
#include "ruled/stream/schedule.h"
#include "ruled/targets.h"

static struct value node(struct arena *arena, const char *name, struct value detail)
{
    return OBJECT(arena, {"name", value_text(name)}, {"detail", detail});
}

struct value status_nodes(const struct rule *rule, struct arena *arena)
{
    struct builder sources = builder_array(arena), stages = builder_array(arena),
                   sinks = builder_array(arena);
    VECTOR_EACH(intake, &rule->stream->intakes) {
        const struct stream *stream = intake->stream;
        const char *detail = arena_printf(
            arena, "%s %s", stream->settings.source ? "source" : source_type_names[stream->options.type],
            stream->options.datasource ?: "");
        builder_add(&sources, node(arena, arena_printf(arena, "source_%.*s", SHOW(stream->source.name)),
                                   value_text(detail)));
    }
    EACH_ITEM(stage, query_plan(rule->query, arena)) {
        struct bytes name = value_bytes(value_get(*stage, "name"));
        builder_add(&stages, node(arena, arena_printf(arena, "op_%u_%.*s", stages.value.len + 2, SHOW(name)),
                                  value_get(*stage, "detail")));
    }
    for (size_t i = 0; i < rule->step_count; i++) {
        const struct sink *sink = rule->steps[i].sink;
        builder_add(&sinks,
                    node(arena, arena_printf(arena, "sink_%s_%zu", sink ? sink->type->name : "action", i),
                         UNDEFINED));
    }
    return OBJECT(arena, {"sources", sources.value}, {"stages", stages.value}, {"sinks", sinks.value});
}

struct node_figures {
    struct flow_counters count;
    uint64_t waiting;
    struct value connected; /* 1 or -1; undefined for a stage */
};

static void add_metrics(struct builder *status, const struct rule *rule, struct value node,
                        struct node_figures figures)
{
    struct arena *arena = status->arena;
    struct flow_counters count = figures.count;
    struct value failure = value_copy(arena, value_text(count.last.reason));
    struct value metrics = OBJECT(
        arena, {"records_in_total", value_uint(count.in)}, {"records_out_total", value_uint(count.out)},
        {"messages_processed_total", value_uint(count.in)}, {"buffer_length", value_uint(figures.waiting)},
        {"last_invocation", value_int(count.in ? rule->stream->last_input : 0)},
        {"exceptions_total", value_uint(count.exceptions)}, {"last_exception", failure},
        {"last_exception_time", value_int(count.last.time)}, {"connection_status", figures.connected});
    struct bytes name = value_bytes(value_get(node, "name"));
    EACH_MEMBER(metric, metrics)
        builder_append(status, bytes_of(arena_printf(arena, "%.*s_0_%.*s", SHOW(name), SHOW(metric->key))),
                       metric->value);
}

/* A sink with no outbox of its own is done with a message once it has made it. */
static struct node_figures sink_figures(const struct step *step)
{
    uint64_t taken = step->sink ? step->sink->taken : 0, unmade = step->sink ? step->sink->unmade : 0;
    struct mishap last = step->sink ? step->sink->last_unmade : (struct mishap){0};
    const struct outbox *outbox = bytes_equal(step->outbox_name, REPUBLISH_OUTBOX) ? NULL : step->outbox;
    if (!outbox)
        return (struct node_figures){{taken, taken - unmade, unmade, last}, .connected = value_int(1)};
    if (outbox->last_failure.time > last.time)
        last = outbox->last_failure;
    return (struct node_figures){
        {outbox->count.matched + unmade, outbox->count.success, outbox->count.failed + unmade, last},
        queue_amount(&outbox->queue).rows,
        value_int(outbox->queue.stalled ? -1 : 1)};
}

static const char *trouble_of(const struct rule *rule, const struct intake *intake)
{
    if (intake->stream->options.type == TYPE_SQL)
        return detour_trouble(rule->detour);
    const char *source = intake->stream->settings.source;
    return source ? targets_source_trouble(bytes_of(source))
                  : reader_trouble(intake->reader ?: intake->stream->reader);
}

static void add_all_metrics(struct builder *status, const struct rule *rule)
{
    const struct stream_rule *own = rule->stream;
    struct value nodes = status_nodes(rule, status->arena), stages = value_get(nodes, "stages");
    for (uint32_t i = 0; i < own->intakes.count; i++) {
        const struct intake *intake = &own->intakes.items[i];
        bool troubled = trouble_of(rule, intake);
        add_metrics(status, rule, value_get(nodes, "sources").items[i],
                    (struct node_figures){intake->count, .connected = value_int(troubled ? -1 : 1)});
    }
    /* The stages run as one, so the last has the figures of them all. */
    add_metrics(status, rule, stages.items[stages.len - 1],
                (struct node_figures){own->count, detour_waiting(rule->detour)});
    for (size_t i = 0; i < rule->step_count; i++)
        add_metrics(status, rule, value_get(nodes, "sinks").items[i], sink_figures(&rule->steps[i]));
}

static void add_condition(struct builder *status, const struct rule *rule)
{
    const struct stream_rule *own = rule->stream;
    int64_t now = clock_wall(), next = schedule_next_run(own->schedule, now);
    if (next != now)
        builder_put(status, BYTES("status"),
                    value_text(next == FOREVER ? "stopped" : "stopped: waiting for next schedule."));
    if (next != now && next != FOREVER)
        builder_put(status, BYTES("nextStartTimestamp"), value_int(next));
    VECTOR_EACH(intake, &own->intakes) {
        const char *trouble = trouble_of(rule, intake);
        if (trouble)
            builder_put(status, BYTES("message"), value_text(trouble));
        if (reader_has_given_up(intake->reader))
            builder_put(status, BYTES("status"), value_text("stopped by error"));
    }
}

struct value status_of(const struct rule *rule, bool with_metrics, struct arena *arena)
{
    struct builder status = builder_object(arena);
    if (rule->enabled)
        add_condition(&status, rule);
    if (with_metrics)
        add_all_metrics(&status, rule);
    return status.value;
}
