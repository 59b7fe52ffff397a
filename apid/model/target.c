#include "apid/model/target.h"

#include <ctype.h>

#include "apid/model/mask.h"
#include "proto/resource_opts.h"

#define V1_PREFIX "connector:"

struct bytes target_v1_id(struct arena *arena, struct bytes name)
{
    return bytes_of(arena_printf(arena, V1_PREFIX "%.*s", SHOW(name)));
}

bool target_is_v1(struct bytes id)
{
    return bytes_start(id, BYTES(V1_PREFIX));
}

bool target_is_v5(struct bytes id)
{
    return !target_is_v1(id) && !bytes_start(id, BYTES(PRIVATE_PREFIX)) &&
           !bytes_start(id, BYTES(STREAM_PREFIX));
}

static struct bytes id_of(struct arena *arena, const struct kind *type, struct bytes name)
{
    return bytes_of(arena_printf(arena, "%s:%.*s", type->names[0], SHOW(name)));
}

const struct object *target_find(enum object_kind kind, struct bytes name, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct bytes after_type = name;
    const struct kind *wanted = kind_find(bytes_cut(&after_type, ':'));
    const struct object *found = NULL;
    for (const struct kind *const *type = kinds; *type; type++) {
        if (after_type.data && *type != wanted)
            continue;
        const struct object *object =
            config_find(kind, id_of(&arena, *type, after_type.data ? after_type : name));
        if (object && found) {
            error_set(err, ERR_INVALID, "both %s and %s have that name; give the type too",
                      found->key.id.data, object->key.id.data);
            return NULL;
        }
        found = object ? object : found;
    }
    if (!found)
        error_set(err, ERR_NOT_FOUND, "there is no %s \"%.*s\"", object_kind_name(kind), SHOW(name));
    return found;
}

const struct kind *target_kind(struct bytes type, struct error *err)
{
    const struct kind *found = kind_find(type);
    if (found)
        return found;
    SCOPED(buffer) known = {0};
    for (const struct kind *const *kind = kinds; *kind; kind++)
        buffer_printf(&known, "%s%s", known.len ? ", " : "", (*kind)->names[0]);
    error_set(err, ERR_INVALID, "type: \"%.*s\" is not one of %s", SHOW(bytes_head(type, 64)),
              buffer_text(&known));
    return NULL;
}

static bool check_name(struct bytes name, struct error *err)
{
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum((unsigned char)name.data[i]) && (i == 0 || !strchr("-_.", name.data[i])))
            return error_set(err, ERR_INVALID,
                             "must start with a letter or digit, and may also hold - _ and .");
    return true;
}

/* What a body holds whatever its type. */
struct envelope {
    const char *type, *name, *description;
    bool enable;
    struct texts tags;
    struct value resource_opts;
};

static const struct field envelope_fields[] = {
    FIELD(envelope, type, .required = true, .doc = "What kind of system it talks to."),
    FIELD(envelope, name, .required = true, .min = 1, .max = 254, .check = check_name,
          .doc = "Unique within its type."),
    FIELD(envelope, enable, .preset = "true", .doc = "Rows for a disabled target become dead letters."),
    FIELD(envelope, description, .doc = "Any text."),
    FIELD(envelope, tags, .doc = "Any labels."),
    FIELD(envelope, resource_opts, .doc = "Queueing, batching, retries and health checks."),
    {0},
};

struct action_body {
    const char *connector;
    struct value parameters;
};

static const struct field action_fields[] = {
    FIELD(action_body, connector, .required = true, .min = 1, .doc = "The connector's name, or type:name."),
    FIELD(action_body, parameters, .doc = "What to send for each row; they depend on the type."),
    {0},
};

static const struct field *parameter_fields(enum object_kind kind, const struct kind *type)
{
    return kind == OBJECT_SOURCE ? type->source_fields : type->parameter_fields;
}

const struct field *target_secret_fields(struct arena *arena, enum object_kind kind, const struct kind *type)
{
    if (!type || kind == OBJECT_CONNECTOR)
        return type ? type->connector_fields : NULL;
    struct field *rows = arena_zalloc(arena, 2 * sizeof(*rows));
    rows[0] = (struct field){.name = "parameters", .fields = parameter_fields(kind, type)};
    return rows;
}

static bool is_health_option(struct bytes name)
{
    return bytes_start(name, BYTES("health_check_"));
}

static bool check_health_opts(enum object_kind kind, struct value opts, struct error *err)
{
    EACH_MEMBER(member, opts)
        if (!is_health_option(member->key))
            return error_set(err, ERR_INVALID,
                             "resource_opts.%.*s: a %s takes only the health_check_ options",
                             SHOW(bytes_head(member->key, 128)), object_kind_name(kind));
    return true;
}

static bool check_source(struct arena *arena, const struct kind *type, struct value doc, struct error *err)
{
    if (!type->source_fields)
        return error_set(err, ERR_INVALID, "type: %s brings no messages in; see /api/v5/source_types",
                         type->names[0]);
    return kind_load_source(type, value_get(doc, "parameters"), arena, err) != NULL;
}

bool target_check(struct arena *arena, enum object_kind kind, struct value doc, struct error *err)
{
    const struct kind *type = target_kind(value_bytes(value_get(doc, "type")), err);
    struct value opts = value_get(doc, "resource_opts");
    struct resource_opts loaded;
    if (!type)
        return false;
    bool valid = kind == OBJECT_CONNECTOR
                     ? kind_load_connector(type, value_get(doc, "config"), arena, err) != NULL
                 : kind == OBJECT_SOURCE
                     ? check_source(arena, type, doc, err)
                     : kind_load_parameters(type, value_get(doc, "parameters"), arena, err) != NULL;
    return valid && (kind == OBJECT_ACTION || check_health_opts(kind, opts, err)) &&
           resource_opts_load(opts, arena, &loaded, err);
}

/* A connector that does not exist yet may be named; one of another type may not. */
static bool link_connector(struct arena *arena, const struct kind *type, struct bytes given,
                           struct value *doc, struct error *err)
{
    struct bytes name = given;
    struct bytes prefix = bytes_cut(&name, ':');
    bool has_type = name.data != NULL;
    struct bytes id = id_of(arena, type, has_type ? name : given);
    if (!check_name(has_type ? name : given, err))
        return error_prefix(err, "connector");
    if (has_type ? kind_find(prefix) != type
                 : !config_find(OBJECT_CONNECTOR, id) && target_find(OBJECT_CONNECTOR, given, err))
        return error_set(err, ERR_INVALID, "connector: \"%.*s\" is not of the same type, %s", SHOW(given),
                         type->names[0]);
    *doc = value_with(arena, *doc, "connector", value_string(id));
    return true;
}

/* Retries are the outbox's business, wherever the API has the option. */
static bool move_max_retries(struct arena *arena, struct value *doc, struct error *err)
{
    struct value parameters = value_get(*doc, "parameters"), opts = value_get(*doc, "resource_opts");
    struct value retries = value_get(parameters, "max_retries");
    if (!value_is_set(retries) || (value_is_set(opts) && opts.type != VALUE_OBJECT))
        return true;
    if (retries.type != VALUE_INT || retries.integer < 0)
        return error_set(err, ERR_INVALID, "parameters.max_retries: expected an integer from 0");
    if (value_is_set(value_get(opts, "max_retries")))
        return error_set(err, ERR_INVALID, "parameters.max_retries: also given in resource_opts; keep one");
    *doc = with_members(arena, *doc,
                        OBJECT(arena, {"parameters", value_with(arena, parameters, "max_retries", UNDEFINED)},
                               {"resource_opts", value_with(arena, opts, "max_retries", retries)}));
    return true;
}

static bool add_action_members(struct arena *arena, const struct kind *type, struct value rest,
                               struct value *doc, struct error *err)
{
    struct action_body action = {0};
    if (!fields_load(action_fields, rest, arena, &action, err))
        return false;
    *doc = value_with(arena, *doc, "parameters", action.parameters);
    return link_connector(arena, type, bytes_of(action.connector), doc, err) &&
           move_max_retries(arena, doc, err);
}

bool target_from_body(struct arena *arena, enum object_kind kind, struct value body, struct target *out,
                      struct error *err)
{
    struct envelope envelope = {0};
    if (!fields_load(envelope_fields, split_members(arena, body, envelope_fields).known, arena, &envelope,
                     err))
        return false;
    const struct kind *type = target_kind(bytes_of(envelope.type), err);
    if (!type)
        return false;
    out->id = id_of(arena, type, bytes_of(envelope.name));
    const struct object *stored = config_find(kind, out->id);
    struct value old = stored ? object_value(stored, arena) : UNDEFINED;
    if (!unmask_secrets(arena, target_secret_fields(arena, kind, type), &body, value_get(old, "given"), err))
        return false;

    struct value rest = split_members(arena, body, envelope_fields).others;
    out->doc =
        config_stamp(arena,
                     OBJECT(arena, {"type", value_text(type->names[0])}, {"name", value_text(envelope.name)},
                            {"enable", value_bool(envelope.enable)},
                            {"config", kind == OBJECT_CONNECTOR ? rest : UNDEFINED},
                            {"resource_opts", envelope.resource_opts}, {"given", body}),
                     old);
    return (kind == OBJECT_CONNECTOR || add_action_members(arena, type, rest, &out->doc, err)) &&
           target_check(arena, kind, out->doc, err);
}

static size_t row_count(const struct field *fields)
{
    size_t count = 0;
    while (fields[count].name)
        count++;
    return count;
}

/* The rows of two tables, for the caller to change. */
static struct field *joined(struct arena *arena, const struct field *first, const struct field *second)
{
    size_t head = row_count(first), tail = row_count(second) + 1;
    struct field *rows = arena_alloc(arena, (head + tail) * sizeof(*rows));
    memcpy(rows, first, head * sizeof(*rows));
    memcpy(rows + head, second, tail * sizeof(*rows));
    return rows;
}

static const struct field *health_fields(void)
{
    const struct field *first = resource_opts_fields;
    while (!is_health_option(bytes_of(first->name)))
        first++;
    return first;
}

struct value target_schema(struct arena *arena, enum object_kind kind, const struct kind *type)
{
    bool is_connector = kind == OBJECT_CONNECTOR;
    struct field *rows =
        joined(arena, envelope_fields, is_connector ? type->connector_fields : action_fields);
    for (struct field *row = rows; row->name; row++) {
        if (strcmp(row->name, "type") == 0)
            row->type = FIELD_CHOICE, row->choices = type->names;
        else if (strcmp(row->name, "resource_opts") == 0)
            row->type = FIELD_TABLE,
            row->fields = kind == OBJECT_ACTION ? resource_opts_fields : health_fields();
        else if (strcmp(row->name, "parameters") == 0 && !is_connector)
            row->type = FIELD_TABLE, row->fields = parameter_fields(kind, type);
    }
    return fields_schema(arena, rows);
}

struct value target_show(struct arena *arena, enum object_kind kind, struct value doc)
{
    const struct kind *type = kind_find(value_bytes(value_get(doc, "type")));
    struct value view = mask_secrets(arena, target_secret_fields(arena, kind, type), value_get(doc, "given"));
    return config_show_times(arena, value_with(arena, view, "enable", value_get(doc, "enable")), doc);
}

const char *target_action_id(struct arena *arena, const char *name)
{
    if (!name)
        return NULL;
    struct error unknown;
    const struct object *action = target_find(OBJECT_ACTION, bytes_of(name), &unknown);
    if (!action)
        action = config_find(OBJECT_ACTION, target_v1_id(arena, bytes_of(name)));
    return action ? arena_copy(arena, action->key.id).data : name;
}
