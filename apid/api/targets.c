/* /api/v5/connectors, /actions and /sources, which differ in little but the route's subject. */
#include "apid/api/handlers.h"
#include "apid/daemons.h"
#include "apid/model/rule.h"
#include "apid/model/target.h"
#include "apid/model/uses.h"
#include "apid/routes.h"

static enum object_kind subject(const struct request *request)
{
    return request->route->subject;
}

/* What uses a target of the request's kind. */
static const char *users_name(const struct request *request)
{
    return subject(request) == OBJECT_CONNECTOR ? "actions" : "rules";
}

/* The request's state is the target that it is about. */
static struct target *new_target(struct request *request)
{
    return request->state = ARENA_NEW(&request->arena, target);
}

static struct target *target_of_path(struct request *request)
{
    const struct object *object = target_find(subject(request), request_id(request), &request->err);
    if (!object)
        return NULL;
    struct target *target = new_target(request);
    *target =
        (struct target){arena_copy(&request->arena, object->key.id), object_value(object, &request->arena)};
    return target;
}

/* What an answer has beside the settings is skipped, so that it can be sent back as it is. */
static struct target *target_of_body(struct request *request, struct value body)
{
    struct target *target = new_target(request);
    body = without_members(&request->arena, body,
                           CHOICES("id", "status", "status_reason", "node_status", users_name(request),
                                   "sources", "created_at", "last_modified_at"));
    return target_from_body(&request->arena, subject(request), body, target, &request->err) ? target : NULL;
}

/* Puts a question about the request's target, or about all of its kind if it has none. */
static bool ask_about(struct request *request, const char *method, result_fn *then)
{
    const struct target *target = request->state;
    struct value arguments = OBJECT(&request->arena, {"kind", value_text(object_kind_name(subject(request)))},
                                    {"id", target ? value_string(target->id) : UNDEFINED});
    return ask_briefly(request, ROLE_RULED, method, arguments, then);
}

static struct value sources_of(struct request *request, struct bytes id)
{
    return subject(request) == OBJECT_CONNECTOR ? uses_by_sources(&request->arena, id) : UNDEFINED;
}

static struct value show(struct request *request, struct target target, struct value statuses)
{
    struct arena *arena = &request->arena;
    struct value state = value_find(statuses, target.id);
    if (!value_is_set(state))
        state = OBJECT(arena, {"status", value_text("disconnected")},
                       {"status_reason", value_text("ruled is not answering")});
    struct value *node = ARENA_NEW(arena, value);
    *node = value_with(arena, state, "node", value_text(request->settings->node.id));
    struct value links = OBJECT(arena, {"id", value_string(target.id)}, {"node_status", value_array(node, 1)},
                                {users_name(request), uses_of(arena, subject(request), target.id)},
                                {"sources", sources_of(request, target.id)});
    return with_members(arena, target_show(arena, subject(request), target.doc),
                        with_members(arena, state, links));
}

static bool reply_list(struct request *request, struct value statuses, const char *const *left_out)
{
    struct arena *arena = &request->arena;
    struct builder list = builder_array(arena);
    CONFIG_EACH(object, subject(request)) {
        if (!target_is_v5(object->key.id))
            continue;
        struct target target = {object->key.id, object_value(object, arena)};
        builder_add(&list, without_members(arena, show(request, target, statuses), left_out));
    }
    return reply(request, 200, list.value);
}

static bool reply_all(struct request *request, struct value statuses)
{
    return reply_list(request, statuses, CHOICES(NULL));
}

static bool reply_summaries(struct request *request, struct value statuses)
{
    return reply_list(request, statuses, CHOICES("parameters", "resource_opts"));
}

static bool reply_one(struct request *request, struct value statuses)
{
    const struct target *target = request->state;
    return reply(request, request->route->handler == targets_create ? 201 : 200,
                 show(request, *target, statuses));
}

bool targets_list(struct request *request)
{
    return ask_about(request, "targets.status", reply_all);
}

bool targets_summarize(struct request *request)
{
    return ask_about(request, "targets.status", reply_summaries);
}

static bool reply_with_status(struct request *request)
{
    return ask_about(request, "targets.status", reply_one);
}

bool targets_read(struct request *request)
{
    return target_of_path(request) && reply_with_status(request);
}

bool targets_types(struct request *request)
{
    struct builder names = builder_array(&request->arena);
    for (const struct kind *const *kind = kinds; *kind; kind++)
        for (const char *const *name = (*kind)->names; *name; name++)
            if (subject(request) != OBJECT_SOURCE || (*kind)->source_fields)
                builder_add(&names, value_text(*name));
    return reply(request, 200, names.value);
}

static bool save(struct request *request, handler_fn *then)
{
    const struct target *target = request->state;
    config_stage(subject(request), target->id, target->doc);
    return config_commit(request, then);
}

bool targets_create(struct request *request)
{
    const struct target *target = target_of_body(request, request->body);
    if (!target)
        return false;
    if (config_find(subject(request), target->id))
        return error_set(&request->err, ERR_EXISTS, "name: the %s %s already exists",
                         object_kind_name(subject(request)), target->id.data);
    if (subject(request) == OBJECT_ACTION && uses_action_count() >= MAX_ACTIONS)
        return error_set(&request->err, ERR_INVALID, "action_limit_exceeded: there can be at most %d actions",
                         MAX_ACTIONS);
    return save(request, reply_with_status);
}

bool targets_update(struct request *request)
{
    struct arena *arena = &request->arena;
    const struct target *old = target_of_path(request);
    if (!old)
        return false;
    struct value given = value_get(old->doc, "given");
    struct value kept = OBJECT(arena, {"type", value_get(given, "type")}, {"name", value_get(given, "name")},
                               {"enable", value_get(old->doc, "enable")});
    const struct target *target = target_of_body(request, with_members(arena, kept, request->body));
    if (!target)
        return false;
    if (!bytes_equal(target->id, old->id))
        return error_set(&request->err, ERR_INVALID, "type, name: cannot be changed");
    return save(request, reply_with_status);
}

struct removal {
    bool also_delete_dep_actions;
};

const struct field removal_fields[] = {
    FIELD(removal, also_delete_dep_actions, .doc = "Takes an action out of the rules that use it."),
    {0},
};

static bool refuse_removal(struct request *request, const struct target *target, const char *name,
                           struct value users)
{
    const char *message = arena_printf(
        &request->arena, "%s is used by the %s listed; change or delete them first", target->id.data, name);
    return reply(request, 400,
                 OBJECT(&request->arena, {"code", value_text("BAD_REQUEST")},
                        {"message", value_text(message)}, {name, users}));
}

/* A stream rule's sinks are kept as they were written, so only their author takes one out. */
static bool holds_stream_rule(struct arena *arena, struct value rule_ids)
{
    EACH_ITEM(id, rule_ids)
        if (value_is_set(
                value_get(object_value(config_find(OBJECT_RULE, value_bytes(*id)), arena), "given_sinks")))
            return true;
    return false;
}

bool targets_delete(struct request *request)
{
    struct arena *arena = &request->arena;
    struct removal removal = {0};
    struct target *target = target_of_path(request);
    if (!target ||
        !request_load(request, removal_fields, request_typed_query(request, removal_fields), &removal))
        return false;
    struct value users = uses_of(arena, subject(request), target->id);
    if (users.len && (subject(request) == OBJECT_CONNECTOR || !removal.also_delete_dep_actions ||
                      (subject(request) == OBJECT_ACTION && holds_stream_rule(arena, users))))
        return refuse_removal(request, target, users_name(request), users);
    if (sources_of(request, target->id).len)
        return refuse_removal(request, target, "sources", sources_of(request, target->id));
    EACH_ITEM(id, subject(request) == OBJECT_ACTION ? users : UNDEFINED) {
        struct value rule = object_value(config_find(OBJECT_RULE, value_bytes(*id)), arena);
        config_stage(OBJECT_RULE, value_bytes(*id), rule_without_action(arena, rule, target->id));
    }
    target->doc = UNDEFINED;
    return save(request, reply_no_content);
}

static bool set_enabled(struct request *request, bool enable, handler_fn *then)
{
    struct arena *arena = &request->arena;
    struct target *target = target_of_path(request);
    if (!target)
        return false;
    if (value_is_true(value_get(target->doc, "enable")) != enable)
        target->doc =
            config_stamp(arena, value_with(arena, target->doc, "enable", value_bool(enable)), target->doc);
    return save(request, then);
}

static bool on_started(struct request *request)
{
    return ask_about(request, "targets.check", reply_done);
}

bool targets_start(struct request *request)
{
    return set_enabled(request, true, on_started);
}

bool targets_stop(struct request *request)
{
    return set_enabled(request, false, reply_no_content);
}

bool targets_enable(struct request *request)
{
    struct bytes wish = value_bytes(value_get(request->placeholders, "enable"));
    if (bytes_is(wish, "true"))
        return targets_start(request);
    if (bytes_is(wish, "false"))
        return targets_stop(request);
    return error_set(&request->err, ERR_INVALID, "enable: expected true or false");
}

static bool refuse_probe(struct request *request)
{
    return reply_error(request, 400, "TEST_FAILED", request->err.message);
}

bool targets_probe(struct request *request)
{
    struct arena *arena = &request->arena;
    const struct target *target = target_of_body(request, request->body);
    if (!target)
        return false;
    struct target connector = *target;
    if (subject(request) != OBJECT_CONNECTOR) {
        connector.id = value_bytes(value_get(target->doc, "connector"));
        const struct object *stored = target_find(OBJECT_CONNECTOR, connector.id, &request->err);
        if (!stored)
            return refuse_probe(request);
        connector.doc = object_value(stored, arena);
    }
    struct value arguments =
        OBJECT(arena, {"connector_id", value_string(connector.id)}, {"connector", connector.doc},
               {"action", subject(request) == OBJECT_ACTION ? target->doc : UNDEFINED});
    return ask_or(request, ROLE_RULED, "probe", arguments, reply_done, refuse_probe);
}
