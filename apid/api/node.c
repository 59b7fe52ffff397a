/* The node as a whole: its health, its workers and its engine's settings. */
#include "apid/api/handlers.h"
#include "apid/daemons.h"
#include "apid/model/config.h"

static bool reply_health(struct request *request, struct value ruled)
{
    const bool *mqttd_answers = request->state;
    bool answers = value_is_set(ruled);
    const bool missing[] = {
        [ROLE_MQTTD] = !config_is_in_step(ROLE_MQTTD) || !*mqttd_answers ||
                       (answers && !value_is_true(value_get(ruled, "feed"))),
        [ROLE_RULED] = !config_is_in_step(ROLE_RULED) || !answers,
        [ROLE_SINKD] = answers && value_get(ruled, "workers").integer == 0,
    };
    const char *names = "";
    for (size_t role = 0; role < ARRAY_LEN(missing); role++)
        if (missing[role])
            names = arena_printf(&request->arena, "%s%s%s", names,
                                 *names ? ", " : "not ready: ", role_names[role]);
    return *names ? reply_text(request, 503, names) : reply_text(request, 200, "OK");
}

static bool ask_ruled_too(struct request *request, struct value mqttd)
{
    bool *mqttd_answers = request->state = arena_alloc(&request->arena, sizeof(bool));
    *mqttd_answers = value_is_set(mqttd);
    return ask_briefly(request, ROLE_RULED, "status", UNDEFINED, reply_health);
}

/* A link outlasts its daemon by a moment, so only an answer shows that it is there. */
bool node_health(struct request *request)
{
    return ask_briefly(request, ROLE_MQTTD, "status", UNDEFINED, ask_ruled_too);
}

static const char *broker_state(void)
{
    return daemon_peer(ROLE_MQTTD) ? "running" : "not_running";
}

bool node_status(struct request *request)
{
    struct arena *arena = &request->arena;
    const char *node = request->settings->node.id;
    unsigned status = daemon_peer(ROLE_MQTTD) ? 200 : 503;
    if (!bytes_is(value_bytes(value_get(request->query, "format")), "json"))
        return reply_text(request, status,
                          arena_printf(arena, "Node %s is started\nweir is %s", node, broker_state()));
    return reply(request, status,
                 OBJECT(arena, {"node_name", value_text(node)}, {"broker_status", value_text("started")},
                        {"app_status", value_text(broker_state())}));
}

static struct value policy_name(const struct settings *settings)
{
    const struct field *engine = fields_find(settings_fields, BYTES("rules_engine"));
    const struct field *policy = fields_find(engine->fields, BYTES("backpressure_policy"));
    return value_text(policy->choices[settings->rules_engine.backpressure_policy]);
}

static bool reply_description(struct request *request, struct value mqttd)
{
    const struct settings *settings = request->settings;
    int64_t rules = 0;
    CONFIG_EACH(rule, OBJECT_RULE)
        rules++;
    return reply(request, 200,
                 OBJECT(&request->arena, {"node_id", value_text(settings->node.id)},
                        {"status", value_text(broker_state())}, {"version", value_text(WEIR_VERSION)},
                        {"connections", value_int(value_get(mqttd, "connections").integer)},
                        {"rules", value_int(rules)},
                        {"window_channel_depth", value_int(settings->rules_engine.window_channel_depth)},
                        {"backpressure_policy", policy_name(settings)}));
}

bool node_describe(struct request *request)
{
    return ask_briefly(request, ROLE_MQTTD, "status", UNDEFINED, reply_description);
}

bool node_workers(struct request *request)
{
    return ask(request, ROLE_RULED, "workers.list", UNDEFINED, reply_result);
}

#define JQ_TIMEOUT "1s"

struct engine {
    bool ignore_sys_message;
    enum dialect dialect;
    struct duration jq_function_default_timeout;
};

const struct field engine_fields[] = {
    FIELD(engine, ignore_sys_message, .preset = "true", .fixed = true,
          .doc = "Rules do not see $SYS messages."),
    FIELD(engine, dialect, .choices = topic_dialect_names,
          .doc = "Of new rules; the configuration file sets it."),
    FIELD(engine, jq_function_default_timeout, .preset = JQ_TIMEOUT, .min = 1000,
          .doc = "No jq call gets longer than " JQ_TIMEOUT ", whatever is asked for."),
    {0},
};

bool node_engine_read(struct request *request)
{
    return reply(request, 200,
                 OBJECT(&request->arena, {"ignore_sys_message", value_bool(true)},
                        {"jq_function_default_timeout", value_text(JQ_TIMEOUT)},
                        {"dialect", value_text(dialect_names[request->settings->rules_engine.dialect])}));
}

bool node_engine_update(struct request *request)
{
    struct engine engine = {.dialect = request->settings->rules_engine.dialect};
    if (!request_load(request, engine_fields, request->body, &engine))
        return false;
    if (engine.dialect != request->settings->rules_engine.dialect)
        return error_set(&request->err, ERR_INVALID,
                         "dialect: set rules_engine.dialect in the configuration file");
    return node_engine_read(request);
}
