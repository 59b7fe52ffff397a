/* /metadata and /connections */
#include "apid/stream/named.h"

#include "apid/model/mask.h"
#include "apid/stream/change.h"
#include "apid/stream/documents.h"
#include "apid/stream/handlers.h"
#include "apid/stream/sources.h"
#include "common/json.h"

/* Connections of all types share their names. */
static struct bytes id_of(struct arena *arena, struct bytes group, struct bytes type, struct bytes name)
{
    return bytes_of(arena_printf(arena, "%.*s\n%.*s\n%.*s", SHOW(group),
                                 SHOW(bytes_equal(group, CONNECTION_SETTINGS) ? BYTES("") : type),
                                 SHOW(name)));
}

static struct value props_of(struct arena *arena, struct bytes group, struct bytes type, struct bytes name)
{
    struct value doc = change_find(OBJECT_SETTINGS, id_of(arena, group, type, name));
    return bytes_equal(value_bytes(value_get(doc, "type")), type) ? value_get(doc, "props") : UNDEFINED;
}

/* Older exports write "type.name". */
static struct value connection_props(struct arena *arena, struct bytes type, struct bytes name)
{
    struct value props = props_of(arena, CONNECTION_SETTINGS, type, name);
    return value_is_set(props) || !bytes_equal(bytes_cut(&name, '.'), type)
               ? props
               : props_of(arena, CONNECTION_SETTINGS, type, name);
}

struct value named_find_for_sink(struct arena *arena, struct bytes type, struct bytes name)
{
    struct value props = connection_props(arena, type, name);
    return value_is_set(props) ? props : props_of(arena, SINK_SETTINGS, type, name);
}

static bool read_extra(struct arena *arena, struct bytes text, struct value *extra, struct error *err)
{
    if (!json_parse(arena, text.len ? text : BYTES("{}"), extra, err))
        return error_prefix(err, "EXTRA");
    if (extra->type != VALUE_OBJECT)
        return error_set(err, ERR_INVALID, "EXTRA: expected a JSON object");
    return bytes_equal(json_text(arena, *extra), json_text(arena, mask_secrets(arena, NULL, *extra))) ||
           error_set(err, ERR_INVALID,
                     "EXTRA: the statement is shown to others, so keep secrets under a CONF_KEY");
}

bool named_resolve_source(struct arena *arena, struct value stream, struct value *settings, struct error *err)
{
    struct bytes type = stream_type(arena, stream);
    struct value extra;
    if (!read_extra(arena, stream_option(stream, "EXTRA"), &extra, err))
        return false;
    struct value given =
        with_members(arena, props_of(arena, SOURCE_SETTINGS, type, BYTES("default")),
                     props_of(arena, SOURCE_SETTINGS, type, stream_option(stream, "CONF_KEY")));
    given = with_members(arena, given, extra);
    struct bytes selector = value_bytes(value_get(given, "connectionSelector"));
    struct value connection = selector.len ? connection_props(arena, type, selector) : UNDEFINED;
    if (selector.len && !value_is_set(connection))
        return error_set(err, ERR_INVALID, "connectionSelector: there is no connection %.*s", SHOW(selector));
    *settings = with_members(arena, value_with(arena, given, "connectionSelector", UNDEFINED), connection);
    return true;
}

bool named_put(struct request *request, struct bytes group, struct bytes type, struct bytes name,
               struct value props)
{
    struct arena *arena = &request->arena;
    struct error *err = &request->err;
    if (!config_check_id(type, err) || !config_check_id(name, err))
        return error_prefix(err, "the type and the name");
    if (props.type != VALUE_OBJECT)
        return error_set(err, ERR_INVALID, "the settings must be an object, not %s", value_type_name(props));
    struct bytes id = id_of(arena, group, type, name);
    const struct object *stored = config_find(OBJECT_SETTINGS, id);
    if (!unmask_secrets(arena, NULL, &props,
                        stored ? value_get(object_value(stored, arena), "props") : UNDEFINED, err))
        return false;
    change_put(OBJECT_SETTINGS, id,
               OBJECT(arena, {"group", value_string(group)}, {"type", value_string(type)},
                      {"name", value_string(name)}, {"props", props}));
    return true;
}

static bool is_in(struct value doc, struct bytes group)
{
    return bytes_equal(value_bytes(value_get(doc, "group")), group);
}

static struct value show_type(struct arena *arena, struct bytes group, struct bytes type)
{
    struct builder shown = builder_object(arena);
    struct bytes prefix = id_of(arena, group, type, BYTES(""));
    CONFIG_EACH(each, OBJECT_SETTINGS) {
        struct value doc = bytes_start(each->key.id, prefix) ? object_value(each, arena) : UNDEFINED;
        if (bytes_equal(value_bytes(value_get(doc, "type")), type))
            builder_append(&shown, value_bytes(value_get(doc, "name")),
                           mask_secrets(arena, NULL, value_get(doc, "props")));
    }
    return shown.value;
}

struct value named_show_all(struct arena *arena, struct bytes group)
{
    struct builder types = builder_object(arena);
    CONFIG_EACH(each, OBJECT_SETTINGS) {
        struct value doc = object_value(each, arena);
        struct bytes type = value_bytes(value_get(doc, "type"));
        if (is_in(doc, group) && !value_is_set(value_find(types.value, type)))
            builder_append(&types, type, show_type(arena, group, type));
    }
    return types.value;
}

static struct bytes group_of_path(const struct request *request)
{
    return bytes_start(request->path, BYTES("/metadata/sources/")) ? SOURCE_SETTINGS
           : bytes_start(request->path, BYTES("/metadata/sinks/")) ? SINK_SETTINGS
                                                                   : CONNECTION_SETTINGS;
}

static struct bytes type_of_path(const struct request *request)
{
    return value_bytes(value_get(request->placeholders, "type"));
}

static bool find_of_path(struct request *request, const struct object **found)
{
    struct bytes name = request_id(request);
    *found = config_find(OBJECT_SETTINGS,
                         id_of(&request->arena, group_of_path(request), type_of_path(request), name));
    return *found || error_set(&request->err, ERR_NOT_FOUND, "%s is not found", name.data);
}

bool named_list(struct request *request)
{
    return reply(request, 200, show_type(&request->arena, group_of_path(request), type_of_path(request)));
}

bool named_update(struct request *request)
{
    struct bytes group = group_of_path(request), type = type_of_path(request);
    change_begin(request, NULL);
    if (bytes_equal(group, SOURCE_SETTINGS) && !stream_source_is_for_worker(request, type, request->body))
        change_try_source(
            type, mask_secrets(&request->arena, NULL,
                               value_with(&request->arena, request->body, "connectionSelector", UNDEFINED)));
    announce(request, 200, "%s", "");
    return named_put(request, group, type, request_id(request), request->body) &&
           change_commit(request, reply_as_announced);
}

/* A stream whose CONF_KEY names nothing takes the defaults, so nothing else would stop this. */
static bool is_unused_by_streams(struct request *request)
{
    CONFIG_EACH(each, OBJECT_STREAM) {
        struct value stream = object_value(each, &request->arena);
        if (bytes_equal(stream_option(stream, "CONF_KEY"), request_id(request)) &&
            bytes_equal(stream_type(&request->arena, stream), type_of_path(request)))
            return error_set(&request->err, ERR_INVALID, "%s names these settings", each->key.id.data);
    }
    return true;
}

bool named_delete(struct request *request)
{
    const struct object *stored;
    if (!find_of_path(request, &stored) ||
        (bytes_equal(group_of_path(request), SOURCE_SETTINGS) && !is_unused_by_streams(request)))
        return false;
    change_begin(request, NULL);
    change_put(OBJECT_SETTINGS, stored->key.id, UNDEFINED);
    announce(request, 200, "%s", type_of_path(request).data ? "" : "success");
    return change_commit(request, reply_as_announced);
}

static struct value show_connection(struct arena *arena, struct value doc)
{
    return OBJECT(arena, {"id", value_get(doc, "name")}, {"typ", value_get(doc, "type")},
                  {"props", mask_secrets(arena, NULL, value_get(doc, "props"))},
                  {"isNamed", value_bool(true)});
}

bool connections_list(struct request *request)
{
    struct builder shown = builder_array(&request->arena);
    CONFIG_EACH(each, OBJECT_SETTINGS) {
        struct value doc = object_value(each, &request->arena);
        if (is_in(doc, CONNECTION_SETTINGS))
            builder_add(&shown, show_connection(&request->arena, doc));
    }
    return reply(request, 200, shown.value);
}

bool connections_read(struct request *request)
{
    const struct object *stored;
    return find_of_path(request, &stored) &&
           reply(request, 200, show_connection(&request->arena, object_value(stored, &request->arena)));
}

struct connection {
    const char *id, *typ;
    struct value props;
};

const struct field named_connection_fields[] = {
    FIELD(connection, id, .doc = "What a connectionSelector names."),
    FIELD(connection, typ, .required = true, .doc = "The type of the sources and sinks that may use it."),
    FIELD(connection, props, .required = true, .doc = "Their settings."),
    {0},
};

bool connections_save(struct request *request)
{
    struct arena *arena = &request->arena;
    struct connection given = {0};
    const struct object *stored;
    if (!request_load(request, named_connection_fields,
                      value_with(arena, request->body, "isNamed", UNDEFINED), &given))
        return false;
    bool creates = !request_id(request).data;
    struct bytes name = creates ? bytes_of(given.id) : request_id(request);
    if (creates && config_find(OBJECT_SETTINGS, id_of(arena, CONNECTION_SETTINGS, BYTES(""), name)))
        return error_set(&request->err, ERR_EXISTS, "connection %s already exists", given.id);
    if (!creates && !find_of_path(request, &stored))
        return false;
    change_begin(request, NULL);
    announce(request, creates ? 201 : 200, "success");
    return named_put(request, CONNECTION_SETTINGS, bytes_of(given.typ), name, given.props) &&
           change_commit(request, reply_as_announced);
}
