#include "apid/http/members.h"

struct value without_members(struct arena *arena, struct value object, const char *const *names)
{
    struct builder rest = builder_object(arena);
    EACH_MEMBER(member, object) {
        const char *const *name = names;
        while (*name && !bytes_is(member->key, *name))
            name++;
        if (!*name)
            builder_append(&rest, member->key, member->value);
    }
    return rest.value;
}

struct value with_members(struct arena *arena, struct value object, struct value changes)
{
    struct builder all = builder_object(arena);
    EACH_MEMBER(member, object)
        builder_append(&all, member->key, member->value);
    EACH_MEMBER(member, changes)
        builder_append(&all, member->key, member->value);
    return value_object_merged((struct member *)all.value.members, all.value.len);
}

struct halves split_members(struct arena *arena, struct value object, const struct field *fields)
{
    struct builder known = builder_object(arena), others = builder_object(arena);
    EACH_MEMBER(member, object)
        builder_append(fields_find(fields, member->key) ? &known : &others, member->key, member->value);
    return (struct halves){known.value, others.value};
}
