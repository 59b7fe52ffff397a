/* Schemas and user functions: /schemas/protobuf, /schemas/custom, /udf/lua and /api/v5/schema_registry. */
#include "apid/stream/definitions.h"

#include <ctype.h>

#include "apid/api/handlers.h"
#include "apid/routes.h"
#include "apid/stream/protoc.h"
#include "common/json.h"

enum { MAX_CONTENT = 512 * KIB, MAX_NAME = 128 };

struct given {
    const char *type, *name, *content, *description, *file, *version;
    bool is_aggregate;
};

static bool check_name(struct bytes name, struct error *err)
{
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum((unsigned char)name.data[i]) && name.data[i] != '_' && name.data[i] != '-')
            return error_set(err, ERR_INVALID, "may have only letters, digits, _ and -");
    return true;
}

static bool refuse_file(struct bytes file, struct error *err)
{
    return !file.len ||
           error_set(err, ERR_INVALID,
                     "Weir fetches no file and loads no plugin; send the text, of a .proto file or "
                     "in Lua, as content");
}

static bool check_type(struct bytes type, struct error *err)
{
    return bytes_is(type, "protobuf") || error_set(err, ERR_INVALID, "must be protobuf");
}

#define NAME(key) FIELD_AS(given, name, key, .required = true, .min = 1, .max = MAX_NAME, .check = check_name)
#define CONTENT(key) FIELD_AS(given, content, key, .required = true, .max = MAX_CONTENT)

const struct field schema_fields[] = {
    FIELD(given, file, .check = refuse_file),
    FIELD_AS(given, file, "soFile", .check = refuse_file),
    FIELD(given, type),
    NAME("name"),
    CONTENT("content"),
    {0},
};

/* eKuiper's `version` only orders uploads, and an import overwrites in any case. */
static const struct field exported_schema_fields[] = {
    FIELD(given, file, .check = refuse_file),
    FIELD_AS(given, file, "soFile", .check = refuse_file),
    FIELD(given, type, .required = true),
    NAME("name"),
    FIELD(given, description),
    FIELD(given, version),
    CONTENT("content"),
    {0},
};

const struct field function_fields[] = {
    NAME("id"),
    FIELD(given, description, .preset = ""),
    CONTENT("script"),
    FIELD_AS(given, is_aggregate, "isAgg"),
    {0},
};

const struct field registry_fields[] = {
    FIELD(given, type, .required = true, .check = check_type),
    NAME("name"),
    FIELD(given, description, .preset = ""),
    CONTENT("source"),
    {0},
};

enum { PROTOBUF, CUSTOM, FUNCTION };

/* How one family of routes shows one type of definition. */
static const struct face {
    const char *path, *type, *noun, *name_key;
    const struct field *fields;
    bool is_v5; /* it answers with objects, not with names and sentences */
} faces[] = {
    [PROTOBUF] = {"/schemas/protobuf", "protobuf", "protobuf schema", "name", schema_fields},
    [CUSTOM] = {"/schemas/custom", "custom", "custom schema", "name", schema_fields},
    [FUNCTION] = {"/udf/lua", "lua", "function", "id", function_fields},
    {"/api/v5/schema_registry", "protobuf", "protobuf schema", "name", registry_fields, .is_v5 = true},
};

static const struct face *face_of(const struct request *request)
{
    const struct face *face = faces;
    while (!bytes_start(bytes_of(request->route->pattern), bytes_of(face->path)))
        face++;
    return face;
}

/* A change on its way to the store. */
struct draft {
    const struct face *face;
    struct bytes name, id;
    struct value doc; /* without content, for one that is being deleted */
    unsigned status;
};

static struct bytes in_lower_case(struct arena *arena, struct bytes text)
{
    char *copy = (char *)arena_copy(arena, text).data;
    for (size_t i = 0; i < text.len; i++)
        copy[i] = (char)tolower((unsigned char)copy[i]);
    return (struct bytes){copy, text.len};
}

/* SQL ignores the case of a function's name. */
static struct bytes id_of(struct arena *arena, const struct face *face, struct bytes name)
{
    struct bytes id = bytes_of(arena_printf(arena, "%s:%.*s", face->type, SHOW(name)));
    return face->fields == function_fields ? in_lower_case(arena, id) : id;
}

static struct value show(struct arena *arena, const struct face *face, struct value doc)
{
    struct value name = value_get(doc, "name"), content = value_get(doc, "content");
    struct value description = value_get(doc, "description"), type = value_get(doc, "type");
    if (face->fields == function_fields)
        return OBJECT(arena, {"id", name}, {"description", description}, {"script", content},
                      {"isAgg", value_get(doc, "is_aggregate")});
    return face->is_v5 ? OBJECT(arena, {"name", name}, {"type", type}, {"description", description},
                                {"source", content})
                       : OBJECT(arena, {"type", type}, {"name", name}, {"content", content});
}

static bool find_of_path(struct request *request, struct value *doc)
{
    const struct face *face = face_of(request);
    const struct object *object =
        config_find(OBJECT_DEFINITION, id_of(&request->arena, face, request_id(request)));
    *doc = object ? object_value(object, &request->arena) : UNDEFINED;
    return object || error_set(&request->err, ERR_NOT_FOUND, "there is no %s \"%s\"", face->noun,
                               request_id(request).data);
}

bool definitions_list(struct request *request)
{
    const struct face *face = face_of(request);
    struct builder list = builder_array(&request->arena);
    struct bytes prefix = id_of(&request->arena, face, BYTES(""));
    CONFIG_EACH(object, OBJECT_DEFINITION) {
        if (!bytes_start(object->key.id, prefix))
            continue;
        struct value doc = object_value(object, &request->arena);
        builder_add(&list, face->is_v5 ? show(&request->arena, face, doc) : value_get(doc, "name"));
    }
    return reply(request, 200, list.value);
}

bool definitions_read(struct request *request)
{
    struct value doc;
    return find_of_path(request, &doc) && reply(request, 200, show(&request->arena, face_of(request), doc));
}

static struct value doc_to_store(const struct draft *draft)
{
    return value_is_set(value_get(draft->doc, "content")) ? draft->doc : UNDEFINED;
}

static bool answer(struct request *request)
{
    const struct draft *draft = request->state;
    bool is_deleted = !value_is_set(doc_to_store(draft));
    if (draft->face->is_v5)
        return is_deleted ? reply_no_content(request)
                          : reply(request, draft->status, show(&request->arena, draft->face, draft->doc));
    const char *deed = is_deleted ? "deleted" : draft->status == 201 ? "created" : "updated";
    return reply_text(
        request, draft->status,
        arena_printf(&request->arena, "%s %.*s is %s", draft->face->noun, SHOW(draft->name), deed));
}

static struct value item_of(struct arena *arena, const struct object *object)
{
    return value_copy(arena, catalog_item(arena, object->key, object->doc));
}

static bool on_in_force(struct request *request, struct value result)
{
    (void)result;
    return answer(request);
}

struct value definition_item(struct arena *arena, struct bytes id)
{
    struct object gone = {{bytes_of(object_kind_name(OBJECT_DEFINITION)), BYTES(""), id}};
    return item_of(arena, config_find(OBJECT_DEFINITION, id) ?: &gone);
}

/* The change reaches ruled behind the messages that came before it, and the next request may rely on it. */
static bool on_committed(struct request *request)
{
    const struct draft *draft = request->state;
    return ask_or(request, ROLE_RULED, "definition.await", definition_item(&request->arena, draft->id),
                  on_in_force, answer);
}

static bool on_checked(struct request *request, struct value result)
{
    (void)result;
    struct draft *draft = request->state;
    config_stage(OBJECT_DEFINITION, draft->id, doc_to_store(draft));
    return config_commit(request, on_committed);
}

struct value definition_with_users(struct arena *arena, struct value doc, spare_fn *is_spared)
{
    static const enum object_kind kinds[] = {OBJECT_STREAM, OBJECT_RULE, OBJECT_FLOW};
    struct bytes name = arena_copy(arena, value_bytes(value_get(doc, "name")));
    struct builder users = builder_array(arena);
    for (size_t i = 0; i < ARRAY_LEN(kinds); i++)
        CONFIG_EACH(object, kinds[i])
            if (strcasestr(object->doc.data, name.data) &&
                !(is_spared && is_spared(kinds[i], object->key.id)))
                builder_add(&users, item_of(arena, object));
    return OBJECT(arena, {"definition", doc}, {"users", users.value});
}

static bool check(struct request *request)
{
    struct arena *arena = &request->arena;
    const struct draft *draft = request->state;
    return ask(request, ROLE_RULED, "definition.check",
               draft->status == 201 ? OBJECT(arena, {"definition", draft->doc})
                                    : definition_with_users(arena, draft->doc, NULL),
               on_checked);
}

static bool on_compiled(struct request *request, struct value descriptors)
{
    struct draft *draft = request->state;
    draft->doc = value_with(&request->arena, draft->doc, "descriptors", descriptors);
    return check(request);
}

static struct value bare_doc(struct arena *arena, const struct face *face, struct bytes name)
{
    return OBJECT(arena, {"type", value_text(face->type)}, {"name", value_string(name)});
}

static struct value whole_doc(struct arena *arena, const struct face *face, const struct given *given)
{
    return with_members(arena, bare_doc(arena, face, bytes_of(given->name)),
                        OBJECT(arena, {"content", value_text(given->content)},
                               {"description", value_text(given->description ?: "")},
                               {"is_aggregate", value_bool(given->is_aggregate)}));
}

bool definition_is_protobuf(struct value doc)
{
    return bytes_is(value_bytes(value_get(doc, "type")), faces[PROTOBUF].type);
}

static struct draft *start_draft(struct request *request, struct bytes name, unsigned status)
{
    struct arena *arena = &request->arena;
    const struct face *face = face_of(request);
    struct draft *draft = request->state = ARENA_NEW(arena, draft);
    *draft = (struct draft){face, name, id_of(arena, face, name), bare_doc(arena, face, name), status};
    return draft;
}

static bool save(struct request *request, const struct given *given, unsigned status)
{
    struct arena *arena = &request->arena;
    struct draft *draft = start_draft(request, bytes_of(given->name), status);
    if (given->type && strcmp(given->type, draft->face->type) != 0)
        return error_set(&request->err, ERR_INVALID, "type: must be %s here", draft->face->type);
    if (status == 201 && config_find(OBJECT_DEFINITION, draft->id))
        return error_set(&request->err, ERR_EXISTS, "the %s \"%s\" already exists", draft->face->noun,
                         given->name);
    draft->doc = whole_doc(arena, draft->face, given);
    return definition_is_protobuf(draft->doc)
               ? protoc_compile(request, bytes_of(given->content), on_compiled, NULL)
               : check(request);
}

bool definitions_create(struct request *request)
{
    struct given given = {0};
    return request_load(request, face_of(request)->fields, request->body, &given) &&
           save(request, &given, 201);
}

bool definitions_update(struct request *request)
{
    struct arena *arena = &request->arena;
    const struct face *face = face_of(request);
    struct given given = {0};
    struct value old;
    if (!find_of_path(request, &old))
        return false;
    struct value name = value_get(old, "name"), was_aggregate = value_get(old, "is_aggregate");
    struct value kept = OBJECT(arena, {face->name_key, name},
                               {"isAgg", value_is_true(was_aggregate) ? was_aggregate : UNDEFINED});
    if (!request_load(request, face->fields, with_members(arena, kept, request->body), &given))
        return false;
    if (!bytes_is(value_bytes(name), given.name) || given.is_aggregate != value_is_true(was_aggregate))
        return error_set(&request->err, ERR_INVALID, "%s: cannot be changed",
                         bytes_is(value_bytes(name), given.name) ? "isAgg" : face->name_key);
    return save(request, &given, 200);
}

bool definitions_delete(struct request *request)
{
    struct value doc;
    if (!find_of_path(request, &doc))
        return false;
    start_draft(request, value_bytes(value_get(doc, "name")), 200);
    return check(request);
}

/* NULL if there is no such type. */
static const struct face *face_of_type(struct value type)
{
    for (const struct face *face = faces; face <= faces + FUNCTION; face++)
        if (bytes_is(value_bytes(type), face->type))
            return face;
    return NULL;
}

static bool is_function(struct value doc)
{
    return face_of_type(value_get(doc, "type")) == faces + FUNCTION;
}

const char *definition_section(struct value doc)
{
    return is_function(doc) ? FUNCTION_SECTION : SCHEMA_SECTION;
}

struct bytes definition_key(struct arena *arena, struct value doc)
{
    struct bytes type = value_bytes(value_get(doc, "type")), name = value_bytes(value_get(doc, "name"));
    return is_function(doc) ? name : bytes_of(arena_printf(arena, "%.*s_%.*s", SHOW(type), SHOW(name)));
}

struct value definitions_export(struct arena *arena, const char *section, const char *text)
{
    struct builder items = builder_object(arena);
    CONFIG_EACH(object, OBJECT_DEFINITION) {
        struct value doc = object_value(object, arena), description = value_get(doc, "description");
        if (strcmp(definition_section(doc), section) != 0 ||
            (text && !strcasestr(text, arena_copy(arena, value_bytes(value_get(doc, "name"))).data)))
            continue;
        struct value item = show(arena, face_of_type(value_get(doc, "type")), doc);
        item = value_with(arena, item, "description", description.len ? description : UNDEFINED);
        builder_append(&items, definition_key(arena, doc), value_string(json_text(arena, item)));
    }
    return items.value;
}

bool definition_import(struct request *request, const char *section, struct value item, struct bytes *id,
                       struct value *doc)
{
    struct arena *arena = &request->arena;
    bool is_schema = strcmp(section, SCHEMA_SECTION) == 0;
    const struct face *face = is_schema ? face_of_type(value_get(item, "type")) : faces + FUNCTION;
    struct given given = {0};
    if (!face || is_schema == (face == faces + FUNCTION))
        return error_set(&request->err, ERR_INVALID, "type: must be protobuf or custom");
    if (value_get(item, "content").len) /* then `file` is only where eKuiper kept that */
        item = value_with(arena, item, "file", UNDEFINED);
    if (!request_load(request, is_schema ? exported_schema_fields : function_fields, item, &given))
        return false;
    *id = id_of(arena, face, bytes_of(given.name));
    *doc = whole_doc(arena, face, &given);
    const struct object *old = config_find(OBJECT_DEFINITION, *id);
    return !old || given.is_aggregate == value_is_true(value_get(object_value(old, arena), "is_aggregate")) ||
           error_set(&request->err, ERR_INVALID, "isAgg: cannot be changed");
}

bool definitions_refuse_javascript(struct request *request)
{
    return error_set(
        &request->err, ERR_INVALID,
        "Weir runs no JavaScript; write the function in Lua, and send the same body to /udf/lua");
}
