#include <stdio.h>

#include "common/map.h"
#include "tests/unit/dice.h"
#include "tests/unit/unit.h"

struct item {
    char name[16];
    struct bytes key;
    bool present;
};

static void check_against(const struct map *map, struct item *items, size_t count)
{
    size_t present = 0, walked = 0;
    for (struct item *item = items; item < items + count; item++) {
        present += item->present;
        if (MAP_GET(map, bytes_of(item->name), item, key) != (item->present ? item : NULL))
            ck_abort_msg("wrong answer for \"%s\"", item->name);
    }
    MAP_EACH(each, map, item, key)
        walked += each->present ? 1 : count + 1;
    ck_assert_uint_eq(walked, present);
    ck_assert_uint_eq(map->count, present);
}

static void set_presence(struct map *map, struct item *item, bool present)
{
    if (present != item->present)
        (present ? map_add : map_remove)(map, &item->key);
    item->present = present;
}

START_TEST(a_map_agrees_with_an_array_as_it_grows_and_shrinks)
{
    static struct item items[3000];
    struct dice dice = {1};
    for (size_t count = 1; count <= ARRAY_LEN(items); count += count / 2 + 1) {
        struct map map = {0};
        for (size_t i = 0; i < count; i++) {
            snprintf(items[i].name, sizeof items[i].name, "%.0d", (int)i); /* the first is empty */
            items[i].key = bytes_of(items[i].name);
        }
        for (int round = 0; round < 60; round++) {
            size_t percent_present = dice_below(&dice, 101);
            for (size_t i = 0; i < count; i++)
                set_presence(&map, &items[dice_below(&dice, count)],
                             dice_below(&dice, 100) < percent_present);
            check_against(&map, items, count);
        }
        for (size_t i = 0; i < count; i++)
            set_presence(&map, &items[i], false);
        ck_assert_ptr_null(map.slots);
    }
}
END_TEST

START_TEST(keys_differ_after_a_nul)
{
    struct bytes first = BYTES("a\0b"), second = BYTES("a\0c");
    SCOPED(map) map = {0};
    map_add(&map, &first);
    map_add(&map, &second);
    ck_assert_ptr_eq(map_find(&map, BYTES("a\0c")), &second);
    ck_assert_ptr_null(map_find(&map, BYTES("a")));
}
END_TEST

RUN_TESTS(a_map_agrees_with_an_array_as_it_grows_and_shrinks, keys_differ_after_a_nul)
