/* /api/v1/rules */
#include <inttypes.h>

#include "apid/api/handlers.h"
#include "apid/daemons.h"
#include "apid/model/rule.h"
#include "common/topic.h"

static bool check_not_blank(struct bytes text, struct error *err)
{
    return bytes_trim(text).len || error_set(err, ERR_INVALID, "cannot be blank");
}

const struct field rule_v1_fields[] = {
    RULE_FIELD(name, .required = true, .check = check_not_blank, .doc = "Any text."),
    RULE_FIELD(topic_filter, .required = true, .check = topic_check_filter,
               .doc = "Which messages it takes."),
    FIELD_AS(rule_settings, sql, "sql_query", .doc = "Without it the payload is passed on as it is."),
    FIELD_AS(rule_settings, enable, "enabled", .preset = "true", .doc = "A disabled rule sees no messages."),
    RULE_COMMON_FIELDS,
    {0},
};

static struct value member_or(struct value doc, const char *key, struct value otherwise)
{
    struct value value = value_get(doc, key);
    return value_is_set(value) ? value : otherwise;
}

static struct value show(struct arena *arena, struct bytes id, struct value doc)
{
    struct value from = value_get(doc, "from");
    return OBJECT(
        arena, {"id", value_string(id)}, {"name", value_get(doc, "name")},
        {"description", value_get(doc, "description")},
        {"metadata", member_or(doc, "metadata", value_object(NULL, 0))},
        {"tenant", tenant_shown(rule_tenant(doc))},
        {"topic_filter", member_or(doc, "topic_filter", from.len == 1 ? from.items[0] : value_text("#"))},
        {"sql_query", member_or(doc, "sql", NULL_VALUE)}, {"dialect", value_get(doc, "dialect")},
        {"tier", value_text(V1_TIER)}, {"enabled", value_get(doc, "enable")},
        {"actions", value_get(doc, "given_actions")});
}

/* The count is stored, so that a deleted rule's id, which dead letters may name, is not given out again. */
static const char *next_id(struct arena *arena)
{
    const struct object *counter = config_find(OBJECT_COUNTER, BYTES("rule"));
    int64_t number = counter ? object_value(counter, arena).integer : 0;
    const char *id;
    do
        id = arena_printf(arena, "rule-%" PRId64, ++number);
    while (tenant_search(OBJECT_RULE, bytes_of(id)));
    config_stage(OBJECT_COUNTER, BYTES("rule"), value_int(number));
    return id;
}

bool rules_v1_create(struct request *request)
{
    struct rule_settings settings = {0};
    if (!request_load(request, rule_v1_fields, rule_with_dialect(request, request->body), &settings))
        return false;
    if (!bytes_trim(bytes_of(settings.sql)).len)
        settings.sql = NULL;
    settings.id = next_id(&request->arena);
    return rule_save(request, &settings, 201, show);
}

bool rules_v1_list(struct request *request)
{
    struct arena *arena = &request->arena;
    struct builder rules = builder_array(arena);
    CONFIG_EACH(rule, OBJECT_RULE)
        builder_add(&rules, show(arena, rule->key.id, object_value(rule, arena)));
    return reply(request, 200, rules.value);
}

bool rules_v1_read(struct request *request)
{
    struct value doc;
    return rule_of_path(request, &doc) &&
           reply(request, 200, show(&request->arena, request_id(request), doc));
}

bool rules_v1_functions(struct request *request)
{
    return ask(request, ROLE_RULED, "rule.functions", UNDEFINED, reply_result);
}
