#include "ruled/rules/definitions.h"

#include "common/alarm.h"
#include "ruled/flow/flow.h"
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
    if (bytes_is(key.kind, "flow")) {
        struct fault fault = {0};
        AUTO(flow) flow = flow_compile(key.id, doc, true, &fault);
        *err = fault.err;
        return flow;
    }
    AUTO(rule) rule = rule_compile(key, doc, err);
    return rule;
}

struct stand_in {
    enum definition_type type;
    struct bytes name;
    struct definition *aside; /* whichever of the old and the new is not in force; may be NULL */
};

static void swap_all(struct rehearsal *rehearsal)
{
    for (struct stand_in *each = rehearsal->all; each < rehearsal->all + rehearsal->count; each++)
        each->aside = definition_swap(each->type, each->name, each->aside);
}

static bool stays(struct value doc)
{
    return value_is_set(value_get(doc, "content"));
}

/* Whether what compiled before the rehearsal still does. */
static bool suits(struct rehearsal *rehearsal, struct value user, struct value doc, struct error *err)
{
    SCOPED(arena) arena = {0};
    if (compiles(user, &arena, err))
        return true;
    struct error ignored;
    swap_all(rehearsal);
    bool did_compile = compiles(user, &arena, &ignored);
    swap_all(rehearsal);
    if (!did_compile)
        return true;
    struct object_key key = catalog_item_key(user);
    return stays(doc)
               ? error_prefix(err, "the %.*s \"%.*s\" would no longer work", SHOW(key.kind), SHOW(key.id))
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

static bool stand_in(struct rehearsal *rehearsal, struct value doc, struct error *err)
{
    struct definition *new = stays(doc) && has_free_name(doc, err) ? definition_compile(doc, err) : NULL;
    if (stays(doc) && !new)
        return false;
    enum definition_type type = definition_type_of(doc);
    struct bytes name = value_bytes(value_get(doc, "name"));
    rehearsal->all[rehearsal->count++] = (struct stand_in){type, name, definition_swap(type, name, new)};
    return true;
}

const struct member *rehearsal_begin(struct rehearsal *rehearsal, struct arena *arena, struct value changes,
                                     struct error *err)
{
    *rehearsal = (struct rehearsal){arena_zalloc(arena, (changes.len + 1) * sizeof(struct stand_in))};
    EACH_MEMBER(change, changes)
        if (!stand_in(rehearsal, value_get(change->value, "definition"), err))
            return change;
    EACH_MEMBER(change, changes)
        EACH_ITEM(user, value_get(change->value, "users"))
            if (!suits(rehearsal, *user, value_get(change->value, "definition"), err))
                return change;
    return NULL;
}

void rehearsal_end(struct rehearsal *rehearsal)
{
    swap_all(rehearsal);
    for (size_t i = 0; i < rehearsal->count; i++)
        definition_free(rehearsal->all[i].aside);
}

void definitions_check(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct arena *arena = call_arena(call);
    struct rehearsal rehearsal;
    struct error err;
    bool is_faulty = rehearsal_begin(&rehearsal, arena, OBJECT(arena, {"only", arguments}), &err);
    rehearsal_end(&rehearsal);
    if (is_faulty)
        call_fail(call, &err);
    else
        call_reply(call, UNDEFINED);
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
