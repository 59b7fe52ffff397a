/* The counters of rules, actions and sources, read live from ruled. */
#include "apid/api/handlers.h"
#include "apid/daemons.h"
#include "apid/model/rule.h"
#include "apid/model/target.h"

static bool show(struct request *request, struct value result)
{
    struct arena *arena = &request->arena;
    struct value metrics = value_get(result, "metrics");
    struct value node = OBJECT(arena, {"node", value_text(request->settings->node.id)}, {"metrics", metrics});
    return reply(request, 200,
                 OBJECT(arena, {"id", value_string(request_id(request))}, {"metrics", metrics},
                        {"node_metrics", value_array(&node, 1)},
                        {"failures", value_get(result, "failures")}));
}

static bool ask_about_rule(struct request *request, const char *method, result_fn *then)
{
    struct value doc;
    if (!rule_of_path(request, &doc))
        return false;
    struct value rule = OBJECT(&request->arena, {"tenant", value_string(rule_tenant(doc))},
                               {"id", value_string(request_id(request))});
    return ask(request, ROLE_RULED, method, rule, then);
}

/* A v1 connector's counters are those of its action. */
static bool ask_about_action(struct request *request, const char *method, result_fn *then)
{
    struct bytes id = bytes_of(target_action_id(&request->arena, request_id(request).data));
    return (config_find(OBJECT_ACTION, id) || target_find(OBJECT_ACTION, id, &request->err)) &&
           ask(request, ROLE_RULED, method, OBJECT(&request->arena, {"id", value_string(id)}), then);
}

bool metrics_of_rule(struct request *request)
{
    return ask_about_rule(request, "rule.metrics", show);
}

bool metrics_reset_rule(struct request *request)
{
    return ask_about_rule(request, "rule.reset", reply_done);
}

bool metrics_of_action(struct request *request)
{
    return ask_about_action(request, "action.metrics", show);
}

bool metrics_reset_action(struct request *request)
{
    return ask_about_action(request, "action.reset", reply_done);
}

static bool ask_about_source(struct request *request, const char *method, result_fn *then)
{
    const struct object *source = target_find(OBJECT_SOURCE, request_id(request), &request->err);
    return source &&
           ask(request, ROLE_RULED, method,
               OBJECT(&request->arena, {"id", value_string(arena_copy(&request->arena, source->key.id))}),
               then);
}

bool metrics_of_source(struct request *request)
{
    return ask_about_source(request, "source.metrics", show);
}

bool metrics_reset_source(struct request *request)
{
    return ask_about_source(request, "source.reset", reply_done);
}
