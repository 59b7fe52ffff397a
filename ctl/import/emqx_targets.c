/* EMQX's connectors, actions and sources. Its files spell out every default, so a setting that Weir lacks is
 * named and left out, where the API would refuse the whole. */
#include <inttypes.h>
#include <unistd.h>

#include "common/json.h"
#include "ctl/import/emqx.h"
#include "ctl/import/parts.h"
#include "proto/kind.h"
#include "proto/kinds/ssl.h"
#include "proto/resource_opts.h"

#define ENVELOPE "connector created_at description enable last_modified_at resource_opts tags"

struct fitting {
    struct plan *plan;
    const char *at;
    void *room;            /* for any of the structs that the kind's tables describe */
    struct buffer unknown; /* the names of what Weir lacks */
};

static void fitting_release(struct fitting *fitting)
{
    buffer_release(&fitting->unknown);
}

static bool is_empty(struct value value)
{
    return value.type >= VALUE_STRING && !value.len;
}

static void leave_out(struct fitting *fitting, const char *path, const struct member *given)
{
    if (!is_empty(given->value))
        buffer_printf(&fitting->unknown, "%s%s%s", fitting->unknown.len ? ", " : "", path, given->key.data);
}

/* HOCON lets a value be written as any type, and EMQX takes a bare duration as milliseconds. */
static struct value converted(struct arena *arena, const struct field *row, struct value value)
{
    struct value parsed;
    struct error ignored;
    bool is_textual = row->type == FIELD_TEXT || row->type == FIELD_CHOICE || row->type == FIELD_TEXTS ||
                      row->type == FIELD_TEXT_MAP;
    if (row->type == FIELD_DURATION && value.type == VALUE_INT)
        return value_text(arena_printf(arena, "%" PRId64 "ms", value.integer));
    if (is_textual && value.type < VALUE_STRING)
        return value_string(json_text(arena, value));
    if ((row->type == FIELD_INT || row->type == FIELD_BOOL) && value.type == VALUE_STRING &&
        json_parse(arena, value_bytes(value), &parsed, &ignored))
        return parsed;
    if (!is_textual || value.type == VALUE_STRING)
        return value;
    struct builder texts = (value.type == VALUE_ARRAY ? builder_array : builder_object)(arena);
    EACH_ITEM(item, value)
        builder_add(&texts, converted(arena, row, *item));
    EACH_MEMBER(member, value)
        builder_append(&texts, member->key, converted(arena, row, member->value));
    return texts.value;
}

/* Without a text or a template the thing would mean something else, so a bad one is kept, to fail the whole.
 */
static bool is_kept(struct fitting *fitting, const char *path, const struct field *row, struct value value)
{
    struct plan *plan = fitting->plan;
    const struct field alone[] = {*row, {0}};
    if (fields_find(ssl_fields, BYTES("server_name_indication")) == row &&
        is_among("auto disable", value_bytes(value).data ?: "")) {
        if (*value.chars == 'd')
            plan_skip(plan, fitting->at, "ssl.server_name_indication",
                      "Weir asks each server for its own name");
        return false;
    }
    if (fields_load(alone, OBJECT(&plan->arena, {row->name, value}), &plan->arena, fitting->room, &plan->err))
        return true;
    if (is_empty(value))
        return false;
    if (!row->fixed && (row->type == FIELD_TEXT || row->type >= FIELD_TEXTS))
        return true;
    plan_skip(plan, fitting->at, arena_printf(&plan->arena, "%s%s", path, row->name),
              plan->err.message + strlen(row->name) + strlen(": "));
    return false;
}

static struct value fitted(struct fitting *fitting, const char *path, const struct field *fields,
                           struct value given)
{
    struct arena *arena = &fitting->plan->arena;
    struct builder kept = builder_object(arena);
    EACH_MEMBER(member, given) {
        const struct field *row = fields_find(fields, member->key);
        if (!row)
            leave_out(fitting, path, member);
        else if (row->fields == ssl_fields && !value_is_true(value_get(member->value, "enable")) &&
                 !bytes_is(value_bytes(value_get(member->value, "enable")), "true"))
            continue;
        else if (row->type == FIELD_TABLE && member->value.type == VALUE_OBJECT)
            builder_append(
                &kept, member->key,
                fitted(fitting, arena_printf(arena, "%s%s.", path, row->name), row->fields, member->value));
        else if (is_kept(fitting, path, row, converted(arena, row, member->value)))
            builder_append(&kept, member->key, converted(arena, row, member->value));
    }
    return kept.value;
}

/* Only an action has a queue. */
static struct value fitted_opts(struct fitting *fitting, enum part part, struct value given)
{
    struct builder opts = builder_object(&fitting->plan->arena);
    EACH_MEMBER(member, given) {
        if (part == PART_ACTIONS || has_prefix(member->key.data, "health_check_"))
            builder_append(&opts, member->key, member->value);
        else
            leave_out(fitting, "resource_opts.", member);
    }
    return fitted(fitting, "resource_opts.", resource_opts_fields, opts.value);
}

static void check_tls(struct plan *plan, const char *at, struct value ssl)
{
    if (bytes_is(value_bytes(value_get(ssl, "verify")), "verify_none"))
        plan_note(plan, at, "ssl.verify = verify_none takes any certificate");
    EACH_MEMBER(member, ssl) {
        const char *path = value_bytes(member->value).data;
        if (is_among("cacertfile certfile keyfile", member->key.data) && path && !ssl_is_pem(path) &&
            (*path != '/' || access(path, R_OK) != 0))
            plan_note(plan, at, "ssl.%s cannot be read here; give the connector the file's full path",
                      member->key.data);
    }
}

static struct value connector_of(struct fitting *fitting, const struct kind *kind, struct value given)
{
    struct plan *plan = fitting->plan;
    struct builder own = builder_object(&plan->arena);
    EACH_MEMBER(member, given)
        if (!is_among(ENVELOPE, member->key.data))
            builder_append(&own, member->key, member->value);
    struct value config = fitted(fitting, "", kind->connector_fields, own.value);
    check_tls(plan, fitting->at, value_get(config, "ssl"));
    return kind_load_connector(kind, config, &plan->arena, &plan->err) ? config : UNDEFINED;
}

static struct value user_of_connector(struct fitting *fitting, enum part part, const struct kind *kind,
                                      struct value given)
{
    struct plan *plan = fitting->plan;
    const struct field *fields = part == PART_ACTIONS ? kind->parameter_fields : kind->source_fields;
    struct value parameters =
        value_with(&plan->arena, value_get(given, "parameters"), "max_retries", UNDEFINED);
    EACH_MEMBER(member, given)
        if (!is_among(ENVELOPE " parameters", member->key.data))
            leave_out(fitting, "", member);
    if (fields_find(fields, BYTES("no_local")) && !value_is_set(value_get(parameters, "no_local")))
        parameters = value_with(&plan->arena, parameters, "no_local", value_bool(false)); /* EMQX's default */
    parameters = fitted(fitting, "parameters.", fields, parameters);
    if (!(part == PART_ACTIONS ? kind_load_parameters : kind_load_source)(kind, parameters, &plan->arena,
                                                                          &plan->err))
        return UNDEFINED;
    return OBJECT(&plan->arena, {"connector", value_get(given, "connector")}, {"parameters", parameters});
}

static struct value body_of(struct plan *plan, const char *at, enum part part, const struct kind *kind,
                            struct value given)
{
    struct arena *arena = &plan->arena;
    size_t room =
        kind->connector_size + kind->parameter_size + kind->source_size + sizeof(struct resource_opts);
    SCOPED(fitting) fitting = {plan, at, arena_zalloc(arena, room)};
    struct value opts = value_get(given, "resource_opts"),
                 retries = value_get(value_get(given, "parameters"), "max_retries");
    opts = fitted_opts(&fitting, part,
                       value_is_set(retries) ? value_with(arena, opts, "max_retries", retries) : opts);
    struct value body = part == PART_CONNECTORS ? connector_of(&fitting, kind, given)
                                                : user_of_connector(&fitting, part, kind, given);
    if (!value_is_set(body))
        return body;
    if (fitting.unknown.len)
        plan_note(plan, at, "not carried over, since Weir has no such setting: %s",
                  buffer_text(&fitting.unknown));
    EACH_MEMBER(member, OBJECT(arena, {"type", value_text(kind->names[0])},
                               {"enable", value_bool(emqx_is_enabled(given))},
                               {"description", value_get(given, "description")},
                               {"tags", value_get(given, "tags")}, {"resource_opts", opts}))
        body = value_with(arena, body, member->key.data, member->value);
    return body;
}

static const char *obstacle_of(struct plan *plan, enum part part, const struct kind *kind, struct value given,
                               const struct map *connectors)
{
    if (!kind || (part == PART_ACTIONS && !kind->parameter_fields) ||
        (part == PART_SOURCES && !kind->source_fields))
        return "Weir has no such type";
    const char *connector = arena_printf(&plan->arena, "%s:%.*s", kind->names[0],
                                         SHOW(value_bytes(value_get(given, "connector"))));
    return part == PART_CONNECTORS || map_find(connectors, bytes_of(connector)) ? NULL
                                                                                : "nor is its connector";
}

/* `ids` gains those that are carried over. */
static bool plan_section(struct emqx *emqx, const char *section, enum part part, const struct map *connectors,
                         struct map *ids)
{
    struct plan *plan = emqx->plan;
    EACH_MEMBER(type, value_get(emqx->config, section))
        EACH_MEMBER(each, type->value) {
            const char *at = arena_printf(&plan->arena, "%s.%s.%s", section, type->key.data, each->key.data);
            const struct kind *kind = kind_find(type->key);
            const char *obstacle = obstacle_of(plan, part, kind, each->value, connectors);
            struct value body = obstacle ? UNDEFINED : body_of(plan, at, part, kind, each->value);
            if (!value_is_set(body)) {
                plan_skip(plan, at, "this", obstacle ?: plan->err.message);
                continue;
            }
            body = value_with(&plan->arena, body, "name", value_string(each->key));
            struct bytes *id = ARENA_NEW(&plan->arena, bytes);
            *id = part_id(&plan->arena, body);
            if (map_find(ids, *id))
                return plan_fail(plan, at, "in Weir this would be a second %s; rename one", id->data);
            map_add(ids, id);
            part_add(plan, part, at, body);
        }
    return true;
}

bool emqx_plan_targets(struct emqx *emqx)
{
    SCOPED(map) connectors = {0};
    SCOPED(map) sources = {0};
    return plan_section(emqx, "connectors", PART_CONNECTORS, &connectors, &connectors) &&
           plan_section(emqx, "actions", PART_ACTIONS, &connectors, &emqx->actions) &&
           plan_section(emqx, "sources", PART_SOURCES, &connectors, &sources);
}
