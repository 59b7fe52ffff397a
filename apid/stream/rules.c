/* /rules: the routes that change a rule, and the one that shows it */
#include "apid/stream/change.h"
#include "apid/stream/documents.h"
#include "apid/stream/handlers.h"
#include "apid/stream/sinks.h"

static bool save(struct request *request, struct bytes id, struct value doc)
{
    change_begin(request, NULL);
    change_put(OBJECT_RULE, id, doc);
    return change_commit(request, reply_as_announced);
}

bool stream_rules_create(struct request *request)
{
    struct bytes id = {0};
    struct value doc;
    if (!stream_rule_from_body(request, request->body, &id, &doc))
        return false;
    if (config_find(OBJECT_RULE, id))
        return error_set(&request->err, ERR_EXISTS, "rule %s already exists", id.data);
    announce(request, 201, "Rule %s was created successfully.", id.data);
    return save(request, id, doc);
}

bool stream_rules_read(struct request *request)
{
    struct value doc;
    return stream_rule_find(request, request_id(request), &doc) &&
           reply(request, 200, stream_rule_show(&request->arena, request_id(request), doc));
}

bool stream_rules_update(struct request *request)
{
    struct bytes id = request_id(request);
    const struct object *stored = config_find(OBJECT_RULE, id);
    struct value doc, old = stored ? object_value(stored, &request->arena) : UNDEFINED;
    announce(request, 200, "Rule %s was updated successfully.", id.data);
    return stream_rule_from_body(request, request->body, &id, &doc) &&
           version_may_replace(value_bytes(value_get(old, "version")), value_bytes(value_get(doc, "version")),
                               &request->err) &&
           save(request, id, doc);
}

bool stream_rules_delete(struct request *request)
{
    struct bytes id = request_id(request);
    struct value doc;
    if (!stream_rule_find(request, id, &doc))
        return false;
    announce(request, 200, "Rule %s is dropped.", id.data);
    sinks_stage(request, id, UNDEFINED);
    config_stage(OBJECT_RULE, id, UNDEFINED);
    return config_commit(request, reply_as_announced);
}

bool stream_rules_start(struct request *request)
{
    struct bytes id = request_id(request);
    struct value doc;
    announce(request, 200, "Rule %s was started", id.data);
    return stream_rule_find(request, id, &doc) &&
           save(request, id, stream_rule_started(&request->arena, doc));
}

bool stream_rules_stop(struct request *request)
{
    struct bytes id = request_id(request);
    struct value doc;
    if (!stream_rule_find(request, id, &doc))
        return false;
    announce(request, 200, "Rule %s was stopped.", id.data);
    config_stage(OBJECT_RULE, id, stream_rule_stopped(&request->arena, doc));
    return config_commit(request, reply_as_announced);
}

bool stream_rules_restart(struct request *request)
{
    struct bytes id = request_id(request);
    struct value doc;
    if (!stream_rule_find(request, id, &doc))
        return false;
    struct value qos = value_get(value_get(doc, "options"), "qos");
    if (qos.type != VALUE_INT || qos.integer == 0)
        doc = value_with(&request->arena, doc, "run", value_int(value_get(doc, "run").integer + 1));
    announce(request, 200, "Rule %s was restarted", id.data);
    return save(request, id, stream_rule_started(&request->arena, doc));
}

static bool reply_invalid(struct request *request, const char *section, struct bytes id)
{
    (void)section, (void)id;
    return reply_text(request, 422, request->err.message);
}

static bool reply_valid(struct request *request)
{
    const struct bytes *id = request->state;
    struct builder sources = builder_array(&request->arena);
    EACH_MEMBER(stream, value_get(change_find(OBJECT_RULE, *id), "streams"))
        builder_add(&sources, value_string(stream->key));
    return reply(request, 200,
                 OBJECT(&request->arena, {"valid", value_bool(true)}, {"sources", sources.value}));
}

bool stream_rules_validate(struct request *request)
{
    struct bytes *id = request->state = ARENA_NEW(&request->arena, bytes);
    struct value doc;
    if (!stream_rule_from_body(request, request->body, id, &doc))
        return reply_invalid(request, NULL, *id);
    change_begin(request, reply_invalid);
    change_put(OBJECT_RULE, *id, doc);
    return change_check(request, reply_valid);
}
