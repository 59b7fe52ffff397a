/* /streams and /tables */
#include "apid/daemons.h"
#include "apid/stream/change.h"
#include "apid/stream/documents.h"
#include "apid/stream/handlers.h"
#include "common/encode.h"
#include "common/json.h"

static const struct text_pair shown_options[] = {
    {"DATASOURCE", "datasource"},
    {"KEY", "key"},
    {"FORMAT", "format"},
    {"CONF_KEY", "confKey"},
    {"TYPE", "type"},
    {"STRICT_VALIDATION", "strictValidation"},
    {"TIMESTAMP", "timestamp"},
    {"TIMESTAMP_FORMAT", "timestampFormat"},
    {"SHARED", "shared"},
    {"SCHEMAID", "schemaid"},
    {"VERSION", "version"},
    {"EXTRA", "extra"},
    {"RETAIN_SIZE", "retainSize"},
    {"KIND", "kind"},
    {"DELIMITER", "delimiter"},
};

static bool is_about_tables(const struct request *request)
{
    return bytes_start(request->path, BYTES("/table"));
}

static const char *title(bool is_table)
{
    return is_table ? "Table" : "Stream";
}

static struct value part(struct value stream, const char *name)
{
    return value_get(value_get(stream, "statement"), name);
}

static bool find(struct request *request, bool is_table, struct bytes name, struct value *stream)
{
    const struct object *stored = config_find(OBJECT_STREAM, name);
    *stream = stored ? object_value(stored, &request->arena) : UNDEFINED;
    return (stored && stream_is_table(*stream) == is_table) ||
           error_set(&request->err, ERR_NOT_FOUND, "%s %.*s is not found", title(is_table),
                     SHOW(bytes_head_of_text(name, 256)));
}

static bool find_of_path(struct request *request, struct value *stream)
{
    return find(request, is_about_tables(request), request_id(request), stream);
}

static int by_name(const void *a, const void *b)
{
    return bytes_compare(value_bytes(part(*(const struct value *)a, "name")),
                         value_bytes(part(*(const struct value *)b, "name")));
}

static struct value all_of(struct request *request, bool tables)
{
    struct bytes wanted = value_bytes(value_get(request->query, "kind"));
    struct builder found = builder_array(&request->arena);
    CONFIG_EACH(each, OBJECT_STREAM) {
        struct value stream = object_value(each, &request->arena);
        const char *kind = bytes_is_nocase(stream_option(stream, "KIND"), "lookup") ? "lookup" : "scan";
        if (stream_is_table(stream) == tables && (!tables || !wanted.len || bytes_is_nocase(wanted, kind)))
            builder_add(&found, stream);
    }
    if (found.value.len)
        qsort((void *)found.value.items, found.value.len, sizeof(struct value), by_name);
    return found.value;
}

bool streams_list(struct request *request)
{
    struct builder names = builder_array(&request->arena);
    EACH_ITEM(stream, all_of(request, is_about_tables(request)))
        builder_add(&names, part(*stream, "name"));
    return reply(request, 200, names.value);
}

bool streams_details(struct request *request)
{
    struct arena *arena = &request->arena;
    struct builder details = builder_array(arena);
    EACH_ITEM(stream, all_of(request, is_about_tables(request))) {
        struct bytes format = stream_option(*stream, "FORMAT");
        builder_add(&details, OBJECT(arena, {"name", part(*stream, "name")},
                                     {"type", value_string(stream_type(arena, *stream))},
                                     {"format", format.len ? value_string(format) : value_text("json")}));
    }
    return reply(request, 200, details.value);
}

static struct value show_columns(struct arena *arena, struct value columns);

static struct value show_type(struct arena *arena, struct value type)
{
    struct value items = value_get(type, "items"), properties = value_get(type, "properties");
    if (!value_is_set(items) && !value_is_set(properties))
        return value_get(type, "type");
    return OBJECT(arena, {"Type", value_get(type, "type")},
                  {"ElementType", value_is_set(items) ? show_type(arena, items) : UNDEFINED},
                  {"Fields", value_is_set(properties) ? show_columns(arena, properties) : UNDEFINED});
}

static struct value as_text(struct arena *arena, struct value value)
{
    return value.type == VALUE_STRING || !value_is_set(value) ? value : value_string(json_text(arena, value));
}

static struct value show_columns(struct arena *arena, struct value columns)
{
    struct builder shown = builder_array(arena);
    EACH_MEMBER(column, columns)
        builder_add(&shown, OBJECT(arena, {"Name", value_string(column->key)},
                                   {"FieldType", show_type(arena, column->value)},
                                   {"DefaultClause", as_text(arena, value_get(column->value, "default"))}));
    return columns.len ? shown.value : NULL_VALUE;
}

static struct value typed_option(const char *name, struct value given)
{
    struct value number;
    if (given.type == VALUE_STRING && (strcmp(name, "SHARED") == 0 || strcmp(name, "STRICT_VALIDATION") == 0))
        return value_bool(bytes_is_nocase(value_bytes(given), "true"));
    return strcmp(name, "RETAIN_SIZE") == 0 && decode_number(value_bytes(given), &number) ? number : given;
}

bool streams_read(struct request *request)
{
    struct arena *arena = &request->arena;
    struct value stream;
    if (!find_of_path(request, &stream))
        return false;
    struct builder options = builder_object(arena);
    for (const struct text_pair *option = shown_options; option < shown_options + ARRAY_LEN(shown_options);
         option++) {
        struct value given = value_get(part(stream, "options"), option->name);
        if (value_is_set(given))
            builder_append(&options, bytes_of(option->text), typed_option(option->name, given));
    }
    return reply(request, 200,
                 OBJECT(arena, {"Name", part(stream, "name")},
                        {"StreamFields", show_columns(arena, part(stream, "columns"))},
                        {"Options", options.value}, {"StreamType", value_int(stream_is_table(stream))},
                        {"Statement", value_get(stream, "sql")}));
}

bool streams_schema(struct request *request)
{
    struct value stream;
    return find_of_path(request, &stream) && reply(request, 200, part(stream, "columns"));
}

static bool is_unread(struct request *request, struct bytes name)
{
    SCOPED(arena) scratch = {0};
    CONFIG_EACH(rule, OBJECT_RULE) {
        arena_reset(&scratch);
        struct value doc = object_value(rule, &scratch);
        if (value_is_set(value_find(value_get(doc, "streams"), name)) &&
            !value_is_set(value_get(doc, "trouble")))
            return error_set(&request->err, ERR_INVALID,
                             "the rule %s reads %.*s; delete the rule, or stop it too with ?force=true",
                             rule->key.id.data, SHOW(name));
    }
    return true;
}

static bool drop(struct request *request, bool is_table, struct bytes name)
{
    struct value stream;
    struct bytes force = value_bytes(value_get(request->query, "force"));
    if (!find(request, is_table, name, &stream) ||
        !(bytes_is(force, "true") || bytes_is(force, "1") || is_unread(request, name)))
        return false;
    change_begin(request, NULL);
    change_put(OBJECT_STREAM, name, UNDEFINED);
    announce(request, bytes_is(request->method, "POST") ? 201 : 200, "%s %.*s is dropped.", title(is_table),
             SHOW(name));
    return change_commit(request, reply_as_announced);
}

bool streams_drop(struct request *request)
{
    return drop(request, is_about_tables(request), request_id(request));
}

static bool save(struct request *request, struct value stream, unsigned status, const char *participle)
{
    struct bytes name = value_bytes(part(stream, "name"));
    if (!config_check_id(name, &request->err))
        return error_prefix(&request->err, "the name");
    change_begin(request, NULL);
    change_put(OBJECT_STREAM, name, stream);
    announce(request, status, "%s %.*s is %s.", title(stream_is_table(stream)), SHOW(name), participle);
    return change_commit(request, reply_as_announced);
}

static void write_type(struct buffer *out, struct value type)
{
    struct value items = value_get(type, "items"), properties = value_get(type, "properties");
    buffer_add(out, value_bytes(value_get(type, "type")));
    if (!value_is_set(items) && !value_is_set(properties))
        return;
    buffer_add_char(out, '(');
    if (value_is_set(items))
        write_type(out, items);
    EACH_MEMBER(column, properties) {
        buffer_printf(out, "%s%.*s ", column == properties.members ? "" : ", ", SHOW(column->key));
        write_type(out, column->value);
    }
    buffer_add_char(out, ')');
}

static void describe(struct arena *arena, struct buffer *out, struct value stream)
{
    buffer_printf(out, "Fields\n%s\n",
                  "--------------------------------------------------------------------------------");
    EACH_MEMBER(column, part(stream, "columns")) {
        struct bytes preset = value_bytes(as_text(arena, value_get(column->value, "default")));
        buffer_printf(out, "%.*s\t", SHOW(column->key));
        write_type(out, column->value);
        buffer_printf(out, "%s%.*s\n", preset.data ? "\tDEFAULT\t" : "", SHOW(preset));
    }
    buffer_add_char(out, '\n');
    EACH_MEMBER(option, part(stream, "options"))
        buffer_printf(out, "%.*s: %.*s\n", SHOW(option->key),
                      SHOW(value_bytes(as_text(arena, option->value))));
}

/* EXPLAIN adds the settings that its source comes to have. */
static bool report(struct request *request, struct value asked)
{
    struct bytes verb = value_bytes(part(asked, "verb"));
    SCOPED(buffer) text = {0};
    struct value stream;
    if (bytes_is(verb, "show")) {
        EACH_ITEM(each, all_of(request, stream_is_table(asked)))
            buffer_printf(&text, "%s%.*s", text.len ? "\n" : "", SHOW(value_bytes(part(*each, "name"))));
        return reply_text(request, 201, buffer_text(&text));
    }
    if (!find(request, stream_is_table(asked), value_bytes(part(asked, "name")), &stream))
        return false;
    describe(&request->arena, &text, stream);
    if (bytes_is(verb, "explain"))
        buffer_printf(&text, "\nSource: %s %s\n", stream_type(&request->arena, stream).data,
                      json_text(&request->arena, value_get(stream, "settings")).data);
    return reply_text(request, 201, buffer_text(&text));
}

static bool read_parsed(struct request *request, struct value results, struct value *stream)
{
    struct value statement = value_get(results, "sql");
    *stream = OBJECT(&request->arena, {"sql", value_get(request->body, "sql")}, {"statement", statement});
    return stream_result_is_good(statement, &request->err);
}

static bool run_parsed(struct request *request, struct value results)
{
    struct value stream;
    if (!read_parsed(request, results, &stream))
        return false;
    struct bytes verb = value_bytes(part(stream, "verb")), name = value_bytes(part(stream, "name"));
    if (bytes_is(verb, "drop"))
        return drop(request, stream_is_table(stream), name);
    if (!bytes_is(verb, "create"))
        return report(request, stream);
    if (config_find(OBJECT_STREAM, name))
        return error_set(&request->err, ERR_EXISTS, "a stream or table named %.*s already exists",
                         SHOW(name));
    return save(request, stream, 201, "created");
}

static bool replace_with_parsed(struct request *request, struct value results)
{
    struct value stream, old = UNDEFINED;
    struct bytes name = request_id(request);
    bool is_table = is_about_tables(request);
    if (!read_parsed(request, results, &stream) ||
        (config_find(OBJECT_STREAM, name) && !find_of_path(request, &old)))
        return false;
    if (!bytes_is(value_bytes(part(stream, "verb")), "create") || stream_is_table(stream) != is_table ||
        !bytes_equal(value_bytes(part(stream, "name")), name))
        return error_set(&request->err, ERR_INVALID, "sql: expected CREATE %s %s",
                         is_table ? "TABLE" : "STREAM", name.data);
    return version_may_replace(stream_option(old, "VERSION"), stream_option(stream, "VERSION"),
                               &request->err) &&
           save(request, stream, 200, "replaced");
}

struct body {
    const char *sql;
};

const struct field statement_fields[] = {FIELD(body, sql, .required = true, .doc = "The statement."), {0}};

static bool parse_body(struct request *request, result_fn *then)
{
    struct body body = {0};
    return request_load(request, statement_fields, request->body, &body) &&
           ask(request, ROLE_RULED, "stream.parse", request->body, then);
}

bool streams_run(struct request *request)
{
    return parse_body(request, run_parsed);
}

bool streams_replace(struct request *request)
{
    return parse_body(request, replace_with_parsed);
}
