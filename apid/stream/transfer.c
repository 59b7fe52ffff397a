/* /ruleset and /data: export, and import as one change */
#include <stdio.h>

#include "apid/daemons.h"
#include "apid/stream/change.h"
#include "apid/stream/definitions.h"
#include "apid/stream/documents.h"
#include "apid/stream/handlers.h"
#include "apid/stream/named.h"
#include "apid/stream/protoc.h"
#include "common/json.h"

static const char *const sections[] = {"streams",       "tables",
                                       "rules",         "sourceConfig",
                                       "sinkConfig",    "connectionConfig",
                                       SCHEMA_SECTION,  FUNCTION_SECTION,
                                       "nativePlugins", "portablePlugins",
                                       "Service",       "uploads",
                                       "scripts",       NULL};
enum { FIRST_SETTINGS = 3, FIRST_DEFINITIONS = 6, FIRST_UNUSED = 8 };

/* The last import's first fault, for /data/import/status. */
static struct {
    const char *section; /* NULL if it had none */
    char id[260];
    struct error err;
} last_fault;

/* Writes out the two settings whose defaults differ between Weir and eKuiper, where a rule leaves them out.
 */
static struct value with_defaults(struct arena *arena, struct value rule, bool send_single,
                                  const char *tolerance)
{
    struct value options = value_get(rule, "options"), actions = value_get(rule, "actions");
    struct builder spelt = builder_array(arena);
    EACH_ITEM(action, actions) {
        struct builder sinks = builder_object(arena);
        EACH_MEMBER(sink, *action) {
            bool lacks = (sink->value.type == VALUE_OBJECT || sink->value.type == VALUE_NULL) &&
                         !value_is_set(value_get(sink->value, "sendSingle"));
            builder_append(&sinks, sink->key,
                           lacks ? value_with(arena, sink->value, "sendSingle", value_bool(send_single))
                                 : sink->value);
        }
        builder_add(&spelt, action->type == VALUE_OBJECT ? sinks.value : *action);
    }
    if ((options.type == VALUE_OBJECT || !value_is_set(options)) &&
        !value_is_set(value_get(options, "lateTolerance")))
        options = value_with(arena, options, "lateTolerance", value_text(tolerance));
    return with_members(arena, rule,
                        OBJECT(arena, {"options", options},
                               {"actions", actions.type == VALUE_ARRAY ? spelt.value : actions}));
}

static void export_rule(struct builder *rules, struct bytes id, struct value doc)
{
    struct arena *arena = rules->arena;
    struct value rule = with_defaults(arena, stream_rule_show(arena, id, doc), true, "0s");
    builder_append(rules, id, value_string(json_text(arena, rule)));
}

/* The rules that the body lists and the streams that they read; without a list, everything. */
static bool export_ruleset(struct request *request, struct builder *export)
{
    struct arena *arena = &request->arena;
    struct builder rules = builder_object(arena), streams = builder_object(arena),
                   tables = builder_object(arena), read = builder_object(arena);
    bool wants_all = request->body.type != VALUE_ARRAY;
    struct value doc;
    EACH_ITEM(id, request->body) {
        if (!stream_rule_find(request, value_bytes(*id), &doc))
            return false;
        if (!value_is_set(value_find(rules.value, value_bytes(*id))))
            export_rule(&rules, value_bytes(*id), doc);
        EACH_MEMBER(stream, value_get(doc, "streams"))
            builder_put(&read, stream->key, stream->value);
    }
    CONFIG_EACH(rule, OBJECT_RULE)
        if (wants_all && is_stream_rule(doc = object_value(rule, arena)) &&
            !value_is_set(value_get(doc, "trouble")))
            export_rule(&rules, rule->key.id, doc);
    CONFIG_EACH(stream, OBJECT_STREAM) {
        doc = object_value(stream, arena);
        if (wants_all || value_is_set(value_find(read.value, stream->key.id)))
            builder_append(stream_is_table(doc) ? &tables : &streams, stream->key.id, value_get(doc, "sql"));
    }
    builder_append(export, BYTES("streams"), streams.value);
    builder_append(export, BYTES("tables"), tables.value);
    builder_append(export, BYTES("rules"), rules.value);
    return true;
}

static bool reply_download(struct request *request, struct value export)
{
    request->answer.header = "Content-Disposition";
    request->answer.header_text = "attachment; filename=weir_export.json";
    return reply(request, 200, export);
}

bool transfer_export_rules(struct request *request)
{
    struct builder export = builder_object(&request->arena);
    return export_ruleset(request, &export) && reply_download(request, export.value);
}

bool transfer_export_data(struct request *request)
{
    struct arena *arena = &request->arena;
    struct builder export = builder_object(arena);
    if (!export_ruleset(request, &export))
        return false;
    for (size_t i = FIRST_SETTINGS; i < FIRST_DEFINITIONS; i++) {
        struct builder types = builder_object(arena);
        EACH_MEMBER(type, named_show_all(arena, bytes_of(sections[i])))
            builder_append(&types, type->key, value_string(json_text(arena, type->value)));
        builder_append(&export, bytes_of(sections[i]), types.value);
    }
    const char *chosen =
        request->body.type == VALUE_ARRAY ? arena_copy(arena, json_text(arena, export.value)).data : NULL;
    for (size_t i = FIRST_DEFINITIONS; sections[i]; i++)
        builder_append(&export, bytes_of(sections[i]),
                       i < FIRST_UNUSED ? definitions_export(arena, sections[i], chosen)
                                        : builder_object(arena).value);
    return reply_download(request, export.value);
}

struct import {
    struct value content, statements;
    struct builder definitions; /* by id, those that differ from the stored ones */
    uint32_t compiled;          /* how many of those are ready */
    bool wipes, is_data;
};

static bool note_fault(struct request *request, const char *section, struct bytes id)
{
    last_fault.section = section;
    snprintf(last_fault.id, sizeof(last_fault.id), "%.*s", SHOW(bytes_head_of_text(id, 256)));
    last_fault.err = request->err;
    return false;
}

static bool refuse_item(struct request *request, const char *section, struct bytes id)
{
    error_prefix(&request->err, "%s.%.*s", section, SHOW(bytes_head_of_text(id, 128)));
    return note_fault(request, section, id);
}

/* An export nests JSON in strings. It is held to the bounds of a body. */
static bool unquote(struct request *request, struct value given, struct value *out)
{
    request->body = given;
    if (given.type == VALUE_STRING && !request_parse_body(request, value_bytes(given)))
        return false;
    *out = request->body;
    return out->type == VALUE_OBJECT ||
           error_set(&request->err, ERR_INVALID, "expected a JSON object, as text");
}

static void remove_everything(struct arena *arena)
{
    CONFIG_EACH(rule, OBJECT_RULE)
        if (is_stream_rule(object_value(rule, arena)))
            change_put(OBJECT_RULE, rule->key.id, UNDEFINED);
    CONFIG_EACH(stream, OBJECT_STREAM)
        change_put(OBJECT_STREAM, stream->key.id, UNDEFINED);
    CONFIG_EACH(settings, OBJECT_SETTINGS)
        change_put(OBJECT_SETTINGS, settings->key.id, UNDEFINED);
}

static bool import_settings(struct request *request, struct value content, const char *section)
{
    EACH_MEMBER(type, value_get(content, section)) {
        struct value named;
        if (!unquote(request, type->value, &named))
            return refuse_item(request, section, type->key);
        EACH_MEMBER(each, named)
            if (!named_put(request, bytes_of(section), type->key, each->key, each->value))
                return refuse_item(request, section, type->key);
    }
    return true;
}

static bool import_stream(struct request *request, const struct member *given, struct value statement)
{
    if (!stream_result_is_good(statement, &request->err))
        return false;
    struct bytes name = value_bytes(value_get(statement, "name"));
    if (!bytes_is(value_bytes(value_get(statement, "verb")), "create"))
        return error_set(&request->err, ERR_INVALID, "expected CREATE");
    change_put(OBJECT_STREAM, name, OBJECT(&request->arena, {"sql", given->value}, {"statement", statement}));
    return config_check_id(name, &request->err);
}

static bool import_rule(struct request *request, const struct member *given)
{
    struct bytes id = given->key;
    struct value body, doc;
    if (!unquote(request, given->value, &body))
        return false;
    if (!request->is_on_trial) /* what is applied is Weir's own form */
        body = with_defaults(&request->arena, body, false, "1s");
    if (!stream_rule_from_body(request, body, &id, &doc))
        return false;
    change_put(OBJECT_RULE, id, doc);
    return true;
}

static struct value show_last_fault(struct arena *arena)
{
    struct builder status = builder_object(arena);
    for (const char *const *section = sections; *section; section++) {
        bool failed = last_fault.section && strcmp(last_fault.section, *section) == 0;
        builder_append(
            &status, bytes_of(*section),
            OBJECT(arena, {last_fault.id, failed ? value_text(last_fault.err.message) : UNDEFINED}));
    }
    return status.value;
}

static bool reply_imported(struct request *request)
{
    struct arena *arena = &request->arena;
    const struct import *import = request->state;
    struct value content = import->content;
    if (import->is_data)
        return reply(request, 200,
                     OBJECT(arena, {"ErrorMsg", value_text("")}, {"ConfigResponse", show_last_fault(arena)}));
    return reply_text(request, 200,
                      arena_printf(arena, "imported %u streams, %u tables and %u rules",
                                   value_get(content, "streams").len, value_get(content, "tables").len,
                                   value_get(content, "rules").len));
}

static bool on_in_force(struct request *request, struct value result)
{
    (void)result;
    return reply_imported(request);
}

/* All the definitions come into force at once, so it waits for one. */
static bool on_committed(struct request *request)
{
    const struct import *import = request->state;
    struct value definitions = import->definitions.value;
    return definitions.len ? ask_or(request, ROLE_RULED, "definition.await",
                                    definition_item(&request->arena, definitions.members[0].key), on_in_force,
                                    reply_imported)
                           : reply_imported(request);
}

/* `statements` has those of the streams, then those of the tables. */
static bool import_parsed(struct request *request, struct value statements)
{
    const struct import *import = request->state;
    const struct member *statement = statements.members;
    change_begin(request, note_fault);
    if (import->wipes)
        remove_everything(&request->arena);
    EACH_MEMBER(definition, import->definitions.value)
        change_put(OBJECT_DEFINITION, definition->key, definition->value);
    for (size_t i = FIRST_SETTINGS; i < FIRST_DEFINITIONS; i++)
        if (!import_settings(request, import->content, sections[i]))
            return false;
    for (const char *const *section = CHOICES("streams", "tables"); *section; section++)
        EACH_MEMBER(stream, value_get(import->content, *section))
            if (!import_stream(request, stream, statement++->value))
                return refuse_item(request, *section, stream->key);
    EACH_MEMBER(rule, value_get(import->content, "rules"))
        if (!import_rule(request, rule))
            return refuse_item(request, "rules", rule->key);
    return change_commit(request, on_committed);
}

static struct member next_to_compile(const struct import *import)
{
    return import->definitions.value.members[import->compiled];
}

static bool refuse_schema(struct request *request)
{
    return refuse_item(request, SCHEMA_SECTION,
                       definition_key(&request->arena, next_to_compile(request->state).value));
}

static result_fn on_compiled;

/* Runs protoc on one schema after another, and then goes on to the streams. */
static bool compile_schemas(struct request *request)
{
    struct import *import = request->state;
    for (; import->compiled < import->definitions.value.len; import->compiled++) {
        struct value doc = next_to_compile(import).value;
        if (definition_is_protobuf(doc))
            return protoc_compile(request, value_bytes(value_get(doc, "content")), on_compiled,
                                  refuse_schema) ||
                   refuse_schema(request);
    }
    return ask(request, ROLE_RULED, "stream.parse", import->statements, import_parsed);
}

static bool on_compiled(struct request *request, struct value descriptors)
{
    struct import *import = request->state;
    struct member schema = next_to_compile(import);
    builder_put(&import->definitions, schema.key,
                value_with(&request->arena, schema.value, "descriptors", descriptors));
    import->compiled++;
    return compile_schemas(request);
}

static bool is_stored(struct arena *arena, struct bytes id, struct value doc)
{
    const struct object *stored = config_find(OBJECT_DEFINITION, id);
    return stored &&
           bytes_equal(json_text(arena, doc), json_text(arena, value_with(arena, object_value(stored, arena),
                                                                          "descriptors", UNDEFINED)));
}

static bool read_definitions(struct request *request, struct import *import, const char *section)
{
    EACH_MEMBER(given, value_get(import->content, section)) {
        struct value item, doc;
        struct bytes id;
        if (!unquote(request, given->value, &item) || !definition_import(request, section, item, &id, &doc))
            return refuse_item(request, section, given->key);
        if (!is_stored(&request->arena, id, doc))
            builder_put(&import->definitions, id, doc);
    }
    return true;
}

static bool check_section(struct request *request, const struct member *given)
{
    size_t index = 0;
    while (sections[index] && !bytes_is(given->key, sections[index]))
        index++;
    if (!sections[index] || (value_is_set(given->value) && given->value.type != VALUE_OBJECT))
        return error_set(&request->err, ERR_INVALID, "content: %.*s is not a section of an export",
                         SHOW(bytes_head_of_text(given->key, 128)));
    if (index < FIRST_UNUSED || !given->value.len)
        return true;
    error_set(&request->err, ERR_INVALID, "cannot be imported; remove it from the export");
    return refuse_item(request, sections[index], given->value.members[0].key);
}

static bool start_import(struct request *request, bool is_data, bool wipes)
{
    struct arena *arena = &request->arena;
    struct import *import = request->state = ARENA_NEW(arena, import);
    *import = (struct import){.definitions = builder_object(arena), .wipes = wipes, .is_data = is_data};
    last_fault.section = NULL;
    if (value_get(request->body, "file").len)
        return error_set(&request->err, ERR_INVALID, "file: Weir fetches no URL; send the export as content");
    if (!unquote(request, value_get(request->body, "content"), &import->content))
        return error_prefix(&request->err, "content");
    EACH_MEMBER(section, import->content)
        if (!check_section(request, section))
            return false;
    struct value streams = value_get(import->content, "streams"),
                 tables = value_get(import->content, "tables");
    import->statements = with_members(arena, streams, tables);
    if (import->statements.len != streams.len + tables.len)
        return error_set(&request->err, ERR_INVALID, "content: a stream and a table have the same name");
    return read_definitions(request, import, SCHEMA_SECTION) &&
           read_definitions(request, import, FUNCTION_SECTION) && compile_schemas(request);
}

bool transfer_import_rules(struct request *request)
{
    return start_import(request, false, false);
}

bool transfer_import_data(struct request *request)
{
    struct bytes partial = value_bytes(value_get(request->query, "partial"));
    return start_import(request, true, !partial.data || bytes_is(partial, "0") || bytes_is(partial, "false"));
}

bool transfer_import_status(struct request *request)
{
    return reply(request, 200, show_last_fault(&request->arena));
}
