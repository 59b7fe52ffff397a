#include "apid/stream/documents.h"

#include "apid/stream/handlers.h"

#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>

#include "apid/model/tenant.h"
#include "common/clock.h"

bool stream_is_table(struct value stream)
{
    return bytes_is(value_bytes(value_get(value_get(stream, "statement"), "noun")), "table");
}

struct bytes stream_option(struct value stream, const char *name)
{
    struct bytes text = value_bytes(value_get(value_get(value_get(stream, "statement"), "options"), name));
    return text.len ? text : (struct bytes){0};
}

struct bytes stream_type(struct arena *arena, struct value stream)
{
    struct bytes given = stream_option(stream, "TYPE");
    char *type = arena_zalloc(arena, given.len + 1);
    for (size_t i = 0; i < given.len; i++)
        type[i] = (char)tolower((unsigned char)given.data[i]);
    return bytes_of(given.len ? type : stream_is_table(stream) ? "file" : "mqtt");
}

bool stream_result_is_good(struct value result, struct error *err)
{
    return result.type != VALUE_STRING || error_set(err, ERR_INVALID, "%.*s", SHOW(value_bytes(result)));
}

bool version_may_replace(struct bytes stored, struct bytes given, struct error *err)
{
    return !stored.len || (given.len && bytes_compare(given, stored) > 0) ||
           error_set(err, ERR_INVALID, "version: must sort higher than the present one, %.*s", SHOW(stored));
}

bool is_stream_rule(struct value doc)
{
    return bytes_is(value_bytes(value_get(doc, "dialect")), dialect_names[DIALECT_STREAM]);
}

bool stream_rule_find(struct request *request, struct bytes id, struct value *doc)
{
    const struct object *rule = config_find(OBJECT_RULE, id);
    *doc = rule ? object_value(rule, &request->arena) : UNDEFINED;
    return is_stream_rule(*doc) || error_set(&request->err, ERR_NOT_FOUND, "Rule %.*s is not found",
                                             SHOW(bytes_head_of_text(id, 256)));
}

struct rule_body {
    const char *id, *name, *sql, *version;
    struct value actions, options;
    struct texts tags;
    bool triggered, temp;
};

const struct field stream_rule_fields[] = {
    FIELD(rule_body, id, .check = config_check_id, .doc = "Shared with the rules of /api/v5."),
    FIELD(rule_body, name, .preset = "", .doc = "Any text."),
    FIELD(rule_body, sql, .required = true, .doc = "A SELECT from streams and tables."),
    FIELD(rule_body, actions, .required = true, .doc = "Its sinks."),
    FIELD(rule_body, options, .doc = "See docs/streams.md."),
    FIELD(rule_body, triggered, .preset = "true", .doc = "Whether it runs."),
    FIELD(rule_body, tags, .doc = "Any texts; they are only stored."),
    FIELD(rule_body, version, .doc = "An update needs one that sorts higher."),
    FIELD(rule_body, temp, .preset = "false", .fixed = true, .doc = "Every rule is stored."),
    {0},
};

static bool choose_id(const char *given, struct bytes *id, struct error *err)
{
    if (given && id->data && !bytes_is(*id, given))
        return error_set(err, ERR_INVALID, "id: must be %.*s, not %s", SHOW(*id), given);
    if (!id->data)
        *id = bytes_of(given);
    return config_check_id(*id, err) || error_prefix(err, "id");
}

bool stream_rule_from_body(struct request *request, struct value body, struct bytes *id, struct value *doc)
{
    struct arena *arena = &request->arena;
    struct rule_body rule = {0};
    if (!request_load(request, stream_rule_fields, body, &rule) || !choose_id(rule.id, id, &request->err))
        return false;
    const struct object *stored = tenant_search(OBJECT_RULE, *id);
    struct value old = stored ? object_value(stored, arena) : UNDEFINED;
    if (stored && !is_stream_rule(old))
        return error_set(&request->err, ERR_EXISTS, "id: a rule of /api/v5 already has %.*s", SHOW(*id));
    if (!rule.actions.len)
        return error_set(&request->err, ERR_INVALID, "actions: expected at least one sink");
    *doc = OBJECT(arena, {"name", value_text(rule.name)}, {"description", value_text("")},
                  {"dialect", value_text(dialect_names[DIALECT_STREAM])}, {"sql", value_text(rule.sql)},
                  {"options", rule.options}, {"given_sinks", rule.actions}, {"enable", value_bool(false)},
                  {"tags", rule.tags.count ? value_get(body, "tags") : UNDEFINED},
                  {"version", value_text(rule.version)}, {"run", value_get(old, "run")});
    *doc = config_stamp(arena, rule.triggered ? stream_rule_started(arena, *doc) : *doc, old);
    return true;
}

struct value stream_rule_show(struct arena *arena, struct bytes id, struct value doc)
{
    struct value name = value_get(doc, "name");
    return OBJECT(arena, {"triggered", value_get(doc, "enable")}, {"id", value_string(id)},
                  {"name", name.len ? name : UNDEFINED}, {"version", value_get(doc, "version")},
                  {"sql", value_get(doc, "sql")}, {"actions", value_get(doc, "given_actions")},
                  {"options", value_get(doc, "options")}, {"tags", value_get(doc, "tags")});
}

struct value stream_rule_started(struct arena *arena, struct value doc)
{
    return with_members(arena, value_with(arena, doc, "trouble", UNDEFINED),
                        OBJECT(arena, {"enable", value_bool(true)}, {"started_at", value_int(clock_wall())}));
}

struct value stream_rule_stopped(struct arena *arena, struct value doc)
{
    return with_members(
        arena, doc, OBJECT(arena, {"enable", value_bool(false)}, {"stopped_at", value_int(clock_wall())}));
}

struct announcement {
    unsigned status;
    char text[1024];
};

void announce(struct request *request, unsigned status, const char *format, ...)
{
    struct announcement *announcement = request->state = ARENA_NEW(&request->arena, announcement);
    announcement->status = status;
    va_list args;
    va_start(args, format);
    vsnprintf(announcement->text, sizeof(announcement->text), format, args);
    va_end(args);
}

bool reply_as_announced(struct request *request)
{
    const struct announcement *announcement = request->state;
    return reply_text(request, announcement->status, announcement->text);
}
