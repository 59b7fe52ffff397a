#include "common/map.h"

/* Up to this many keys are searched one by one, which is quicker than hashing. */
enum { UNHASHED = 4 };

static size_t home_slot(const struct map *map, struct bytes key)
{
    return map->capacity <= UNHASHED ? 0 : bytes_hash(key) & (map->capacity - 1);
}

static size_t next_slot(const struct map *map, size_t slot)
{
    return (slot + 1) & (map->capacity - 1);
}

static void place(struct map *map, struct bytes *key)
{
    size_t slot = home_slot(map, *key);
    while (map->slots[slot])
        slot = next_slot(map, slot);
    map->slots[slot] = key;
}

static void resize(struct map *map, uint32_t capacity)
{
    struct map old = *map;
    map->slots = xzalloc(capacity * sizeof(void *));
    map->capacity = capacity;
    for (size_t slot = 0; slot < old.capacity; slot++)
        if (old.slots[slot])
            place(map, old.slots[slot]);
    free(old.slots);
}

void map_release(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}

struct bytes *map_find(const struct map *map, struct bytes key)
{
    if (map->count == 0)
        return NULL;
    size_t slot = home_slot(map, key);
    while (map->slots[slot] && !bytes_equal(*map->slots[slot], key))
        slot = next_slot(map, slot);
    return map->slots[slot];
}

void map_add(struct map *map, struct bytes *key)
{
    if (++map->count * (size_t)4 > map->capacity * (size_t)3)
        resize(map, MAX(2, map->capacity * 2));
    place(map, key);
}

void map_remove(struct map *map, struct bytes *key)
{
    size_t slot = home_slot(map, *key);
    while (map->slots[slot] != key)
        slot = next_slot(map, slot);
    map->slots[slot] = NULL;

    /* Keys that had probed past this slot may now belong further up. */
    for (slot = next_slot(map, slot); map->slots[slot]; slot = next_slot(map, slot))
        place(map, TAKE(map->slots[slot]));

    if (--map->count == 0)
        map_release(map);
    else if (map->count * (size_t)8 < map->capacity)
        resize(map, map->capacity / 2);
}

struct bytes *map_next(const struct map *map, size_t *cursor)
{
    while (*cursor < map->capacity) {
        struct bytes *key = map->slots[(*cursor)++];
        if (key)
            return key;
    }
    return NULL;
}
