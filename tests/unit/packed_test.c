#include "common/packed.h"
#include "tests/unit/dice.h"
#include "tests/unit/unit.h"

static struct value random_value(struct dice *dice, struct arena *arena, int depth)
{
    enum value_type type = dice_below(dice, depth ? VALUE_OBJECT + 1 : VALUE_ARRAY);
    uint64_t bits = dice_next(dice);
    size_t len = dice_below(dice, 5);
    struct builder built = type == VALUE_ARRAY ? builder_array(arena) : builder_object(arena);
    switch (type) {
    case VALUE_BOOL:
        return value_bool(bits & 1);
    case VALUE_INT:
    case VALUE_FLOAT:
        return (struct value){.type = type, .large = bits};
    case VALUE_UINT:
        return value_uint(bits | 1ULL << 63);
    case VALUE_STRING:
        return value_string(arena_copy(arena, (struct bytes){(const char *)&bits, len}));
    case VALUE_ARRAY:
        while (len--)
            builder_add(&built, random_value(dice, arena, depth - 1));
        return built.value;
    case VALUE_OBJECT:
        while (len--)
            builder_append(&built, (struct bytes){"k\0\xffy", len}, random_value(dice, arena, depth - 1));
        return built.value;
    default:
        return (struct value){.type = type};
    }
}

static bool are_identical(struct value a, struct value b)
{
    bool same = a.type == b.type && a.len == b.len && value_is_true(a) == value_is_true(b) &&
                (!value_is_number(a) || a.large == b.large) && bytes_equal(value_bytes(a), value_bytes(b));
    for (uint32_t i = 0; same && a.type == VALUE_ARRAY && i < a.len; i++)
        same = are_identical(a.items[i], b.items[i]);
    for (uint32_t i = 0; same && a.type == VALUE_OBJECT && i < a.len; i++)
        same = bytes_equal(a.members[i].key, b.members[i].key) &&
               are_identical(a.members[i].value, b.members[i].value);
    return same;
}

START_TEST(the_stored_format_does_not_change)
{
    SCOPED(arena) arena = {0};
    SCOPED(buffer) packed = {0};
    const struct value items[] = {UNDEFINED, NULL_VALUE, value_bool(true), value_int(-2), value_float(2)};
    value_pack(&packed, OBJECT(&arena, {"k", value_array(items, ARRAY_LEN(items))}));
    ck_assert(
        bytes_equal(buffer_bytes(&packed), BYTES("\10\1\0\0\0\6\1\0\0\0k\7\5\0\0\0\0\1\2\1"
                                                 "\3\376\377\377\377\377\377\377\377\5\0\0\0\0\0\0\0\100")));
}
END_TEST

START_TEST(any_value_comes_back_whole_and_no_part_of_one_does)
{
    struct dice dice = {5};
    for (int round = 0; round < 2000; round++) {
        SCOPED(arena) arena = {0};
        SCOPED(buffer) packed = {0};
        struct value value = random_value(&dice, &arena, 4), back;
        value_pack(&packed, value);
        ck_assert(value_unpack(&arena, buffer_bytes(&packed), &back) && are_identical(value, back));
        ck_assert(!value_unpack(&arena, (struct bytes){packed.data, dice_below(&dice, packed.len)}, &back));
        buffer_add_char(&packed, 0);
        ck_assert(!value_unpack(&arena, buffer_bytes(&packed), &back));
    }
}
END_TEST

START_TEST(damaged_bytes_are_refused_or_mean_just_what_they_say)
{
    struct dice dice = {6};
    for (int round = 0; round < 20000; round++) {
        SCOPED(arena) arena = {0};
        SCOPED(buffer) packed = {0};
        SCOPED(buffer) again = {0};
        value_pack(&packed, random_value(&dice, &arena, 3));
        packed.data[dice_below(&dice, packed.len)] = (char)dice_below(&dice, round % 2 ? 256 : 9);
        struct value back;
        if (value_unpack(&arena, buffer_bytes(&packed), &back)) {
            value_pack(&again, back);
            ck_assert_msg(bytes_equal(buffer_bytes(&again), buffer_bytes(&packed)), "round %d", round);
        }
    }
}
END_TEST

START_TEST(the_deepest_value_unpacks_and_endless_nesting_does_not)
{
    SCOPED(arena) arena = {0};
    for (int depth = VALUE_MAX_DEPTH; depth <= 100 * VALUE_MAX_DEPTH; depth *= 100) {
        SCOPED(buffer) packed = {0};
        for (int level = 0; level < depth; level++)
            buffer_add(&packed, BYTES("\7\1\0\0\0"));
        value_pack(&packed, NULL_VALUE);
        struct value back;
        ck_assert(value_unpack(&arena, buffer_bytes(&packed), &back) == (depth == VALUE_MAX_DEPTH));
    }
}
END_TEST

RUN_TESTS(the_stored_format_does_not_change, any_value_comes_back_whole_and_no_part_of_one_does,
          damaged_bytes_are_refused_or_mean_just_what_they_say,
          the_deepest_value_unpacks_and_endless_nesting_does_not)
