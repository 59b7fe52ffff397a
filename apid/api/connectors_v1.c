/* /api/v1/connectors. Each is stored as a connector and an action with one id. */
#include "apid/api/handlers.h"
#include "apid/model/target.h"
#include "apid/model/v1_kinds.h"

struct connector {
    const char *id, *kind;
    struct value config;
};

static bool check_id(struct bytes id, struct error *err)
{
    return bytes_start(id, BYTES("action:")) ? error_set(err, ERR_INVALID, "cannot start with action:")
                                             : config_check_id(id, err);
}

const struct field connector_v1_fields[] = {
    FIELD(connector, id, .required = true, .check = check_id,
          .doc = "What forwardconnector actions name it by."),
    FIELD(connector, kind, .required = true, .doc = "What kind of system it talks to."),
    FIELD(connector, config, .doc = "Its settings, which depend on the kind."),
    {0},
};

static struct value show(struct arena *arena, struct value doc)
{
    return OBJECT(arena, {"id", value_get(doc, "name")}, {"kind", value_get(doc, "v1_kind")},
                  {"tier", value_text(V1_TIER)});
}

static bool on_created(struct request *request)
{
    const struct v1_target *target = request->state;
    return reply(request, 201,
                 without_members(&request->arena, show(&request->arena, target->connector), CHOICES("tier")));
}

/* Scripts for this API send their connectors again after every restart, so an id in use is no error. */
bool connectors_v1_create(struct request *request)
{
    struct arena *arena = &request->arena;
    struct connector given = {0};
    struct v1_target *target = request->state = ARENA_NEW(arena, v1_target);
    if (!request_load(request, connector_v1_fields, request->body, &given) ||
        !v1_translate(arena, given.id, given.kind, given.config, target, &request->err))
        return false;
    config_stage(OBJECT_CONNECTOR, target->id, target->connector);
    config_stage(OBJECT_ACTION, target->id, target->action);
    return config_commit(request, on_created);
}

bool connectors_v1_list(struct request *request)
{
    struct arena *arena = &request->arena;
    struct builder list = builder_array(arena);
    CONFIG_EACH(connector, OBJECT_CONNECTOR)
        if (target_is_v1(connector->key.id))
            builder_add(&list, show(arena, object_value(connector, arena)));
    return reply(request, 200, list.value);
}

bool connectors_v1_delete(struct request *request)
{
    struct bytes id = target_v1_id(&request->arena, request_id(request));
    if (!config_find(OBJECT_CONNECTOR, id))
        return error_set(&request->err, ERR_NOT_FOUND, "there is no connector \"%s\"",
                         request_id(request).data);
    config_stage(OBJECT_ACTION, id, UNDEFINED);
    config_stage(OBJECT_CONNECTOR, id, UNDEFINED);
    return config_commit(request, reply_no_content);
}
