#include "ruled/flow/variables.h"

#include "common/packed.h"
#include "common/vector.h"

/* A value in memory of its own. */
struct owned {
    struct arena arena;
    struct member member;
};

struct variables {
    struct shelf *shelf;
    size_t most_bytes;
    VECTOR(struct owned) all;
    struct owned object;
};

static VECTOR(struct arena) garbage;
static size_t garbage_bytes;

static void retire(struct owned *owned)
{
    garbage_bytes += owned->arena.size;
    VECTOR_ADD(&garbage, owned->arena);
    *owned = (struct owned){0};
}

size_t variables_garbage(void)
{
    return garbage_bytes;
}

void variables_sweep(void)
{
    while (garbage.count)
        arena_release(&garbage.items[--garbage.count]);
    garbage_bytes = 0;
}

static void load(struct owned *into, const struct slot *slot)
{
    into->member.key = arena_copy(&into->arena, slot->key);
    into->member.value = slot_value(slot, &into->arena);
}

/* Also closes the gap that a removed one has left. */
static void gather(struct variables *variables)
{
    retire(&variables->object);
    struct member *members = arena_alloc(&variables->object.arena, variables->all.count * sizeof(*members));
    uint32_t count = 0;
    VECTOR_EACH(each, &variables->all) {
        if (each->member.key.data) {
            members[count] = each->member;
            variables->all.items[count++] = *each;
        }
    }
    variables->all.count = count;
    variables->object.member.value = value_object(members, count);
}

static struct owned *add(struct variables *variables)
{
    VECTOR_ADD(&variables->all, (struct owned){0});
    return &variables->all.items[variables->all.count - 1];
}

struct variables *variables_new(struct shelf *shelf, size_t most_bytes)
{
    struct variables *variables = NEW(variables);
    *variables = (struct variables){shelf, most_bytes};
    LIST_EACH(slot, &shelf->by_age, slot, node)
        load(add(variables), slot);
    gather(variables);
    return variables;
}

struct variables *variables_copy(const struct variables *from, struct shelf *shelf)
{
    LIST_EACH(slot, &from->shelf->by_age, slot, node)
        shelf_put(shelf, slot->key, slot->data, FOREVER);
    return variables_new(shelf, from->most_bytes);
}

void variables_free(struct variables *variables)
{
    if (!variables)
        return;
    VECTOR_EACH(each, &variables->all)
        arena_release(&each->arena);
    arena_release(&variables->object.arena);
    free(variables->all.items);
    free(variables);
}

struct value variables_object(const struct variables *variables)
{
    return variables->object.member.value;
}

static struct owned *place_of(struct variables *variables, struct bytes name)
{
    VECTOR_EACH(each, &variables->all)
        if (bytes_equal(each->member.key, name))
            return each;
    return add(variables);
}

bool variables_set(struct variables *variables, struct bytes name, struct value value)
{
    struct shelf *shelf = variables->shelf;
    struct slot *old = shelf_find(shelf, name);
    SCOPED(buffer) packed = {0};
    value_pack(&packed, value);
    size_t others = shelf->bytes - (old ? name.len + old->data.len : 0);
    if (value_is_set(value) && others + name.len + packed.len > variables->most_bytes)
        return false;

    struct owned *place = place_of(variables, name);
    retire(place);
    if (value_is_set(value)) {
        shelf_put(shelf, name, buffer_bytes(&packed), FOREVER);
        load(place, shelf_find(shelf, name));
    } else {
        shelf_remove(old);
    }
    gather(variables);
    return true;
}
