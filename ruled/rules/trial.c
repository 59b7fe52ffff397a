#include "ruled/rules/trial.h"

#include "common/clock.h"
#include "common/topic.h"
#include "ruled/rules/engine.h"

static struct rule *compile(struct call *call, struct value arguments)
{
    struct error err;
    struct bytes id = value_bytes(value_get(arguments, "id"));
    AUTO(rule) rule = rule_compile((struct object_key){.id = id.len ? id : BYTES("test")},
                                   value_get(arguments, "rule"), &err);
    if (rule && (!rule->query || query_check(rule->query, &err)))
        return TAKE(rule);
    call_fail(call, &err);
    return NULL;
}

static struct builder list_texts(struct arena *arena, struct texts texts)
{
    struct builder list = builder_array(arena);
    for (size_t i = 0; i < texts.count; i++)
        builder_add(&list, value_text(texts.items[i]));
    return list;
}

static struct builder list_warnings(struct arena *arena, const struct rule *rule)
{
    return list_texts(arena, rule->query ? query_warnings(rule->query) : (struct texts){0});
}

void trial_check(void *context, struct call *call, struct value arguments)
{
    (void)context;
    AUTO(rule) rule = compile(call, arguments);
    if (!rule)
        return;
    struct arena *arena = call_arena(call);
    struct builder warnings = list_warnings(arena, rule);
    if (rule->from.count == 0)
        builder_add(&warnings,
                    value_text("no topic matches both topic_filter and FROM, so the rule never runs"));
    call_reply(call,
               OBJECT(arena, {"from", list_texts(arena, rule->from).value}, {"warnings", warnings.value},
                      {"into", value_text(rule->query ? query_into(rule->query) : NULL)}));
}

static struct message sample_message(struct value given)
{
    struct value qos = value_get(given, "qos");
    return (struct message){
        .id = {random_u64(), 1},
        .time = clock_wall(),
        .flags = (qos.type == VALUE_INT ? qos.large & MESSAGE_QOS : 0) |
                 (value_is_true(value_get(given, "event")) ? MESSAGE_EVENT : 0),
        .topic = value_bytes(value_get(given, "topic")),
        .payload = value_bytes(value_get(given, "payload")),
        .origin = {.clientid = value_bytes(value_get(given, "clientid")),
                   .username = value_bytes(value_get(given, "username")),
                   .peer = BYTES("127.0.0.1:1883")},
    };
}

void trial_run(void *context, struct call *call, struct value arguments)
{
    (void)context;
    AUTO(rule) rule = compile(call, arguments);
    if (!rule)
        return;
    struct error err = {0};
    struct message message = sample_message(value_get(arguments, "context"));
    if (!topic_check_name(message.topic, &err)) {
        call_refuse(call, ERR_INVALID, "topic: %s", err.message);
        return;
    }

    struct arena *arena = call_arena(call);
    struct input input = engine_input(&message, arena);
    struct value rows = UNDEFINED;
    bool failed = rule_reads_either_name(rule, message.topic) && !rule_evaluate(rule, &input, &rows, &err);
    struct builder bodies = builder_array(arena);
    EACH_ITEM(row, failed ? UNDEFINED : rows) {
        struct result result = {rule, &input, *row};
        result_encode(&result);
        builder_add(&bodies, value_string(result.body));
    }
    bool loops = rows.type == VALUE_ARRAY && rule->query && query_loops(rule->query);
    call_reply(call, OBJECT(arena, {"matched", value_bool(bodies.value.len)}, {"loops", value_bool(loops)},
                            {"rows", bodies.value}, {"error", value_text(failed ? err.message : NULL)},
                            {"warnings", list_warnings(arena, rule).value}));
}
