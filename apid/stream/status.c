/* /rules: the list, status, topology and plan; and the stream API's root */
#include <sys/utsname.h>

#include "apid/daemons.h"
#include "apid/stream/documents.h"
#include "apid/stream/handlers.h"

bool stream_api_describe(struct request *request)
{
    struct utsname system;
    uname(&system);
    return reply(request, 200,
                 OBJECT(&request->arena, {"version", value_text(WEIR_VERSION)}, {"os", value_text("linux")},
                        {"arch", value_text(system.machine)}));
}

bool stream_api_ping(struct request *request)
{
    return reply(request, 200, UNDEFINED);
}

/* What the document says, unless ruled knows better. */
static struct value status_of(struct arena *arena, struct value doc, struct value live)
{
    struct value trouble = value_get(doc, "trouble");
    const char *status = value_is_set(trouble)                     ? "stopped by error"
                         : value_is_true(value_get(doc, "enable")) ? "running"
                                                                   : "stopped";
    return with_members(arena,
                        OBJECT(arena, {"status", value_text(status)},
                               {"message", value_is_set(trouble) ? trouble : value_text("")},
                               {"lastStartTimestamp", value_int(value_get(doc, "started_at").integer)},
                               {"lastStopTimestamp", value_int(value_get(doc, "stopped_at").integer)},
                               {"nextStartTimestamp", value_int(0)}),
                        live);
}

/* `rules` is an object of documents, which the next step finds in the request's .state. */
static bool ask_statuses(struct request *request, struct value rules, bool with_metrics, result_fn *then)
{
    struct arena *arena = &request->arena;
    struct value *kept = request->state = ARENA_NEW(arena, value);
    struct builder ids = builder_array(arena);
    *kept = rules;
    EACH_MEMBER(rule, rules)
        builder_add(&ids, value_string(rule->key));
    struct value arguments = OBJECT(arena, {"ids", ids.value}, {"metrics", value_bool(with_metrics)},
                                    {"digest", value_uint(config_digest(OBJECT_RULE))});
    return (with_metrics ? ask : ask_briefly)(request, ROLE_RULED, "stream.status", arguments, then);
}

static struct value status_at(struct request *request, struct value statuses, uint32_t index)
{
    const struct value *rules = request->state;
    return status_of(&request->arena, rules->members[index].value,
                     index < statuses.len ? statuses.items[index] : UNDEFINED);
}

static int by_id(const void *a, const void *b)
{
    return bytes_compare(((const struct member *)a)->key, ((const struct member *)b)->key);
}

static struct value all_rules(struct arena *arena)
{
    struct builder rules = builder_object(arena);
    CONFIG_EACH(rule, OBJECT_RULE) {
        struct value doc = object_value(rule, arena);
        if (is_stream_rule(doc))
            builder_append(&rules, arena_copy(arena, rule->key.id), doc);
    }
    if (rules.value.len)
        qsort((void *)rules.value.members, rules.value.len, sizeof(struct member), by_id);
    return rules.value;
}

static bool reply_list(struct request *request, struct value statuses)
{
    struct arena *arena = &request->arena;
    const struct value *rules = request->state;
    struct builder list = builder_array(arena);
    for (uint32_t i = 0; i < rules->len; i++) {
        struct value id = value_string(rules->members[i].key), doc = rules->members[i].value;
        struct value name = value_get(doc, "name"), version = value_get(doc, "version"),
                     tags = value_get(doc, "tags");
        builder_add(&list,
                    OBJECT(arena, {"id", id}, {"name", name.len ? name : id},
                           {"status", value_get(status_at(request, statuses, i), "status")},
                           {"version", version.len ? version : value_text("")}, {"trace", value_bool(false)},
                           {"tags", tags.len ? tags : value_array(NULL, 0)}));
    }
    return reply(request, 200, list.value);
}

bool stream_rules_list(struct request *request)
{
    return ask_statuses(request, all_rules(&request->arena), false, reply_list);
}

static bool reply_all_statuses(struct request *request, struct value statuses)
{
    const struct value *rules = request->state;
    struct builder all = builder_object(&request->arena);
    for (uint32_t i = 0; i < rules->len; i++)
        builder_append(&all, rules->members[i].key, status_at(request, statuses, i));
    return reply(request, 200, all.value);
}

bool stream_rules_all_statuses(struct request *request)
{
    return ask_statuses(request, all_rules(&request->arena), true, reply_all_statuses);
}

static bool reply_status(struct request *request, struct value statuses)
{
    return reply(request, 200, status_at(request, statuses, 0));
}

bool stream_rules_status(struct request *request)
{
    struct bytes id = request_id(request);
    struct value doc;
    return stream_rule_find(request, id, &doc) &&
           ask_statuses(request, OBJECT(&request->arena, {id.data, doc}), true, reply_status);
}

static bool ask_for_nodes(struct request *request, result_fn *then)
{
    struct value doc;
    return stream_rule_find(request, request_id(request), &doc) &&
           ask(request, ROLE_RULED, "stream.plan", OBJECT(&request->arena, {"rule", doc}), then);
}

static struct value names_of(struct arena *arena, struct value nodes)
{
    struct builder names = builder_array(arena);
    EACH_ITEM(node, nodes)
        builder_add(&names, value_get(*node, "name"));
    return names.value;
}

static bool reply_topology(struct request *request, struct value nodes)
{
    struct arena *arena = &request->arena;
    struct value sources = names_of(arena, value_get(nodes, "sources")),
                 stages = names_of(arena, value_get(nodes, "stages"));
    struct builder edges = builder_object(arena);
    EACH_ITEM(source, sources)
        builder_append(&edges, value_bytes(*source), value_array(stages.items, 1));
    for (uint32_t i = 0; i < stages.len; i++)
        builder_append(&edges, value_bytes(stages.items[i]),
                       i + 1 < stages.len ? value_array(&stages.items[i + 1], 1)
                                          : names_of(arena, value_get(nodes, "sinks")));
    return reply(request, 200, OBJECT(arena, {"sources", sources}, {"edges", edges.value}));
}

bool stream_rules_topo(struct request *request)
{
    return ask_for_nodes(request, reply_topology);
}

static void write_node(struct buffer *out, struct value node, uint32_t depth)
{
    struct bytes detail = value_bytes(value_get(node, "detail"));
    while (depth--)
        buffer_add_char(out, '\t');
    buffer_printf(out, "%.*s%s%.*s\n", SHOW(value_bytes(value_get(node, "name"))), detail.len ? ": " : "",
                  SHOW(detail));
}

static bool reply_plan(struct request *request, struct value nodes)
{
    SCOPED(buffer) text = {0};
    struct value stages = value_get(nodes, "stages");
    for (uint32_t depth = 0; depth < stages.len; depth++)
        write_node(&text, stages.items[stages.len - 1 - depth], depth);
    EACH_ITEM(source, value_get(nodes, "sources"))
        write_node(&text, *source, stages.len);
    return reply_text(request, 200, buffer_text(&text));
}

bool stream_rules_explain(struct request *request)
{
    return ask_for_nodes(request, reply_plan);
}
