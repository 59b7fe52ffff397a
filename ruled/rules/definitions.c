#include "ruled/rules/definitions.h"

#include "common/alarm.h"
#include "ruled/formats/definition.h"
#include "ruled/patience.h"
#include "ruled/rules/ruleset.h"
#include "ruled/sql/functions/catalog.h"
#include "ruled/stream/stream.h"

enum { AWAIT_MS = 2000 };

bool is_definition(struct object_key key)
{
    return bytes_is(key.kind, "definition");
}

void definitions_follow(struct object *object)
{
    SCOPED(arena) arena = {0};
    struct error err;
    const char *alarm = arena_printf(&arena, "definition_invalid:%s", object->key.id.data);
    alarm_clear(alarm);
    AUTO(definition) old = object->data;
    if (old)
        definition_swap(old->type, old->name, NULL);
    struct definition *new = object->data =
        object->doc.data ? definition_compile(object_value(object, &arena), &err) : NULL;
    if (new)
        definition_swap(new->type, new->name, new);
    else if (object->doc.data)
        alarm_raise(alarm, "%s", err.message);
}

struct value definitions_first(struct arena *arena, struct value change)
{
    struct builder ordered = builder_array(arena);
    for (int pass = 0; pass < 2; pass++)
        EACH_ITEM(item, value_get(change, "objects"))
            if (is_definition(catalog_item_key(*item)) == (pass == 0))
                builder_add(&ordered, *item);
    return value_with(arena, change, "objects", ordered.value);
}

static bool compiles(struct value user, struct arena *arena, struct error *err)
{
    struct value doc;
    if (!json_parse(arena, value_bytes(value_get(user, "doc")), &doc, err))
        return false;
    struct object_key key = catalog_item_key(user);
    if (bytes_is(key.kind, "stream")) {
        struct stream *stream = stream_hold(doc, err);
        bool is_held = stream;
        stream_drop(stream);
        return is_held;
    }
    AUTO(rule) rule = rule_compile(key, doc, err);
    return rule;
}

/* Whether what compiles today would still do so with `new`, which may be NULL, in force. */
static bool suits(struct value user, struct value doc, struct definition *new, struct error *err)
{
    SCOPED(arena) arena = {0};
    enum definition_type type = definition_type_of(doc);
    struct bytes name = value_bytes(value_get(doc, "name"));
    struct definition *old = definition_swap(type, name, new);
    bool would_compile = compiles(user, &arena, err);
    definition_swap(type, name, old);
    struct error ignored;
    struct object_key key = catalog_item_key(user);
    if (would_compile || !compiles(user, &arena, &ignored))
        return true;
    return new ? error_prefix(err, "the %.*s \"%.*s\" would no longer work", SHOW(key.kind), SHOW(key.id))
               : error_set(err, ERR_INVALID, "the %.*s \"%.*s\" uses it; delete or change that first",
                           SHOW(key.kind), SHOW(key.id));
}

static bool has_free_name(struct value doc, struct error *err)
{
    struct bytes name = value_bytes(value_get(doc, "name"));
    for (enum dialect dialect = 0; definition_type_of(doc) == DEFINITION_FUNCTION && dialect_names[dialect];
         dialect++)
        if (function_find(name, dialect))
            return error_set(err, ERR_INVALID, "id: there is a built-in function %.*s", SHOW(name));
    return true;
}

static bool check(struct value arguments, struct error *err)
{
    struct value doc = value_get(arguments, "definition");
    bool stays = value_is_set(value_get(doc, "content"));
    AUTO(definition) new = stays &&has_free_name(doc, err) ? definition_compile(doc, err) : NULL;
    if (stays && !new)
        return false;
    EACH_ITEM(user, value_get(arguments, "users"))
        if (!suits(*user, doc, new, err))
            return false;
    return true;
}

void definitions_check(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct error err;
    if (check(arguments, &err))
        call_reply(call, UNDEFINED);
    else
        call_fail(call, &err);
}

static bool answer_once_in_force(struct call *call, struct value item, uint64_t mark, bool last_chance)
{
    (void)mark;
    const struct object *object = catalog_find(ruleset_catalog(), catalog_item_key(item));
    if (!last_chance && !bytes_equal(object ? object->doc : BYTES(""), value_bytes(value_get(item, "doc"))))
        return false;
    call_reply(call, UNDEFINED);
    return true;
}

void definitions_await(void *context, struct call *call, struct value arguments)
{
    (void)context;
    answer_within(AWAIT_MS, call, arguments, 0, answer_once_in_force);
}
