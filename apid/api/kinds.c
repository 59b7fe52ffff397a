/* /api/v5/kinds: the types of connector, and their settings as JSON Schema. */
#include "apid/api/handlers.h"
#include "apid/model/target.h"

static struct value schemas_of(struct arena *arena, const struct kind *type)
{
    return OBJECT(arena, {"connector", target_schema(arena, OBJECT_CONNECTOR, type)},
                  {"action", type->parameter_fields ? target_schema(arena, OBJECT_ACTION, type) : UNDEFINED},
                  {"source", type->source_fields ? target_schema(arena, OBJECT_SOURCE, type) : UNDEFINED});
}

static struct value summary_of(struct arena *arena, const struct kind *type)
{
    struct builder aliases = builder_array(arena), objects = builder_array(arena);
    for (const char *const *name = type->names + 1; *name; name++)
        builder_add(&aliases, value_text(*name));
    EACH_MEMBER(schema, schemas_of(arena, type))
        builder_add(&objects, value_string(schema->key));
    return OBJECT(arena, {"type", value_text(type->names[0])}, {"aliases", aliases.value},
                  {"objects", objects.value});
}

bool kinds_list(struct request *request)
{
    struct builder list = builder_array(&request->arena);
    for (const struct kind *const *type = kinds; *type; type++)
        builder_add(&list, summary_of(&request->arena, *type));
    return reply(request, 200, list.value);
}

bool kinds_read(struct request *request)
{
    const struct kind *type = target_kind(request_id(request), &request->err);
    if (!type)
        request->err.code = ERR_NOT_FOUND;
    return type && reply(request, 200, schemas_of(&request->arena, type));
}
