/* The stream dialect's functions that build maps. A key that comes twice takes its last value. */
#include "common/map.h"
#include "ruled/sql/functions/catalog.h"

static void add_member(struct run *run, struct builder *object, struct value key, struct value value)
{
    if (key.type != VALUE_STRING)
        fail(run, "a key must be a string, but one is %s", value_type_name(key));
    else if (spend(run, WORK_PER_VALUE + key.len))
        builder_append(object, value_bytes(key), or_null(value));
}

static struct value finish(struct run *run, struct builder object)
{
    return admit(run, value_object_merged((struct member *)object.value.members, object.value.len));
}

static struct value sql_object(const struct call *call)
{
    struct value keys = call->args[0], values = call->args[1];
    if (keys.len != values.len)
        return fail(call->run, "there are %u keys for %u values", keys.len, values.len);
    struct builder object = builder_object(call->run->arena);
    for (uint32_t i = 0; i < keys.len; i++)
        add_member(call->run, &object, keys.items[i], values.items[i]);
    return finish(call->run, object);
}

static struct value sql_zip(const struct call *call)
{
    struct builder object = builder_object(call->run->arena);
    EACH_ITEM(pair, call->args[0]) {
        if (pair->type != VALUE_ARRAY || pair->len != 2)
            return fail(call->run, "each item must be an array of a key and a value");
        add_member(call->run, &object, pair->items[0], pair->items[1]);
    }
    return finish(call->run, object);
}

static struct value sql_kvpair_array_to_obj(const struct call *call)
{
    struct builder object = builder_object(call->run->arena);
    EACH_ITEM(pair, admit(call->run, call->args[0]))
        add_member(call->run, &object, value_get(*pair, "key"), value_get(*pair, "value"));
    return finish(call->run, object);
}

static struct value sql_object_construct(const struct call *call)
{
    if (call->count % 2)
        return fail(call->run, "the last key has no value");
    struct builder object = builder_object(call->run->arena);
    for (int i = 0; i < call->count; i += 2)
        if (value_is_set(call->args[i + 1]))
            add_member(call->run, &object, call->args[i], call->args[i + 1]);
    return finish(call->run, object);
}

static struct value sql_object_concat(const struct call *call)
{
    struct builder object = builder_object(call->run->arena);
    for (int i = 0; i < call->count; i++)
        EACH_MEMBER(member, call->args[i])
            add_member(call->run, &object, value_string(member->key), member->value);
    return finish(call->run, object);
}

enum { ERASE, PICK };

static struct value choose_members(const struct call *call)
{
    struct builder keys = builder_object(call->run->arena), chosen = builder_object(call->run->arena);
    for (const struct value *arg = call->args + 1; arg < call->args + call->count; arg++)
        EACH_ITEM(key, arg->type == VALUE_ARRAY ? *arg : value_array(arg, 1))
            add_member(call->run, &keys, *key, NULL_VALUE);
    SCOPED(map) named = {0};
    EACH_MEMBER(key, finish(call->run, keys))
        map_add(&named, (struct bytes *)&key->key);
    EACH_MEMBER(member, call->args[0])
        if (spend(call->run, WORK_PER_VALUE + member->key.len) &&
            (map_find(&named, member->key) ? PICK : ERASE) == call->function->variant)
            builder_append(&chosen, member->key, member->value);
    return chosen.value;
}

static const struct function functions[] = {
    {"object", "array keys, array values", sql_object, "A map of those keys and values.",
     "object(['x', 'y'], [5, 6])", "{\"x\":5,\"y\":6}", STREAM_ROW},
    {"zip", "array pairs", sql_zip, "A map of pairs of key and value.", "zip([['x', 5]])", "{\"x\":5}",
     STREAM_ROW},
    {"kvpair_array_to_obj", "array pairs", sql_kvpair_array_to_obj,
     "A map of maps that each have a `key` and a `value`.",
     "kvpair_array_to_obj([object(['key', 'value'], ['x', 5])])", "{\"x\":5}", STREAM_ROW},
    {"object_construct", "any keys_and_values...", sql_object_construct,
     "A map of each key and the value after it. Nulls are left out.", "object_construct('x', 5, 'y', null)",
     "{\"x\":5}", STREAM_ROW},
    {"object_concat", "map|null first, map|null more...", sql_object_concat,
     "The members of all the maps. A later one wins.", "object_concat('{\"x\": 1}', '{\"x\": 2, \"y\": 3}')",
     "{\"x\":2,\"y\":3}", STREAM_ROW},
    {"erase", "map from, string|array key, string|array more...", choose_members,
     "A copy without those keys.", "erase('{\"x\": 1, \"y\": 2}', 'x')", "{\"y\":2}", STREAM_ROW,
     .variant = ERASE},
    {"object_pick", "map from, string|array key, string|array more...", choose_members,
     "A copy with only those keys.", "object_pick('{\"x\": 1, \"y\": 2}', ['x'])", "{\"x\":1}", STREAM_ROW,
     .variant = PICK},
    {0},
};

const struct function_group object_functions = {"Building maps", functions};
