/* The stream dialect's functions that compare items. Numbers are equal by value, so 1 is 1.0. */
#include "ruled/sql/functions/catalog.h"

enum direction { FORWARD = 1, BACKWARD = -1 };

static int64_t position_of(const struct call *call, enum direction direction)
{
    struct value array = call->args[0];
    for (int64_t i = direction == FORWARD ? 0 : (int64_t)array.len - 1; i >= 0 && i < array.len;
         i += direction)
        if (order_of(call->run, array.items[i], or_null(call->args[1])) == 0)
            return i;
    return -1;
}

static struct value find_position(const struct call *call)
{
    return value_int(position_of(call, call->function->variant));
}

static struct value sql_array_contains(const struct call *call)
{
    return value_bool(position_of(call, FORWARD) >= 0);
}

static struct value sql_array_remove(const struct call *call)
{
    struct builder kept = builder_array(call->run->arena);
    EACH_ITEM(item, call->args[0])
        if (spend(call->run, WORK_PER_VALUE) && order_of(call->run, *item, or_null(call->args[1])) != 0)
            builder_add(&kept, *item);
    return kept.value;
}

static struct value find_extreme(const struct call *call)
{
    struct value best = UNDEFINED;
    EACH_ITEM(item, call->args[0]) {
        if (!value_is_set(*item))
            continue;
        if (value_is_set(best) && item->type != best.type &&
            !(value_is_number(*item) && value_is_number(best)))
            return fail(call->run, "cannot compare %s with %s", value_type_name(best),
                        value_type_name(*item));
        if (!value_is_set(best) || order_of(call->run, *item, best) * call->function->variant > 0)
            best = *item;
    }
    return best;
}

struct entry {
    struct value value;
    uint32_t place;
};

static int order_entries(const void *left, const void *right, void *run)
{
    const struct entry *a = left, *b = right;
    int order = spend(run, WORK_PER_VALUE / 4) ? order_of(run, a->value, b->value) : 0;
    return order ? order : (a->place > b->place) - (a->place < b->place);
}

/* The items of both, by value and then by place. NULL if the run has failed. */
static const struct entry *sorted_entries(struct run *run, struct value first, struct value second)
{
    uint32_t count = first.len + second.len;
    if (!spend(run, count * sizeof(struct entry)))
        return NULL;
    struct entry *entries = arena_alloc(run->arena, count * sizeof(*entries));
    for (uint32_t i = 0; i < count; i++)
        entries[i] = (struct entry){i < first.len ? first.items[i] : second.items[i - first.len], i};
    qsort_r(entries, count, sizeof(*entries), order_entries, run);
    return run->failed ? NULL : entries;
}

static struct value sql_array_sort(const struct call *call)
{
    const struct entry *entries = sorted_entries(call->run, call->args[0], UNDEFINED);
    struct builder sorted = builder_array(call->run->arena);
    for (uint32_t i = 0; entries && i < call->args[0].len; i++)
        builder_add(&sorted, entries[i].value);
    return sorted.value;
}

/* The distinct items of `array`, in its order, that are among `others`, or else those that are not. */
static struct value sift(struct run *run, struct value array, struct value others, bool among)
{
    const struct entry *entries = sorted_entries(run, others, array);
    if (!entries)
        return UNDEFINED;
    bool *is_kept = arena_zalloc(run->arena, array.len);
    for (uint32_t i = 0; i < others.len + array.len; i++) {
        bool repeats = i && order_of(run, entries[i - 1].value, entries[i].value) == 0;
        if (entries[i].place >= others.len)
            is_kept[entries[i].place - others.len] =
                among ? repeats && entries[i - 1].place < others.len : !repeats;
    }
    struct builder kept = builder_array(run->arena);
    for (uint32_t i = 0; i < array.len; i++)
        if (is_kept[i])
            builder_add(&kept, array.items[i]);
    return kept.value;
}

static struct value sql_array_except(const struct call *call)
{
    return sift(call->run, call->args[0], call->count > 1 ? call->args[1] : UNDEFINED, false);
}

static struct value sql_array_intersect(const struct call *call)
{
    return sift(call->run, call->args[1], call->args[0], true);
}

static struct value sql_array_contains_any(const struct call *call)
{
    return value_bool(sql_array_intersect(call).len > 0);
}

static struct value sql_array_union(const struct call *call)
{
    struct builder all = builder_array(call->run->arena);
    for (int i = 0; i < 2 && spend(call->run, (uint64_t)call->args[i].len * WORK_PER_VALUE); i++)
        EACH_ITEM(item, call->args[i])
            builder_add(&all, *item);
    return admit(call->run, sift(call->run, all.value, UNDEFINED, false));
}

static const struct function functions[] = {
    {"array_position", "array|null items, any value", find_position,
     "The place of the first equal item, from 0; or -1. Here 1 equals 1.0.", "array_position([3, 1, 1], 1)",
     "1", STREAM_ROW, .is_whole = true, .variant = FORWARD},
    {"array_last_position", "array|null items, any value", find_position, "That of the last.",
     "array_last_position([3, 1, 1], 1)", "2", STREAM_ROW, .is_whole = true, .variant = BACKWARD},
    {"array_contains", "array|null items, any value", sql_array_contains, "Whether an item equals the value.",
     "array_contains([3, 1], 1.0)", "true", STREAM_ROW},
    {"array_contains_any", "array|null a, array|null b", sql_array_contains_any,
     "Whether they share an item.", "array_contains_any([1, 2], [2, 3])", "true", STREAM_ROW},
    {"array_remove", "array items, any value", sql_array_remove, "The items that do not equal the value.",
     "array_remove([3, 1, 3], 3)", "[1]", STREAM_ROW},
    {"array_min", "array items", find_extreme, "The least item that is not null.", "array_min([3, 1.5])",
     "1.5", STREAM_ROW, .variant = BACKWARD},
    {"array_max", "array items", find_extreme, "The greatest.", "array_max([3, 1.5])", "3", STREAM_ROW,
     .variant = FORWARD},
    {"array_sort", "array items", sql_array_sort, "The items in rising order, numbers first.",
     "array_sort([10, 'a', 9])", "[9,10,\"a\"]", STREAM_ROW},
    {"array_distinct", "array items", sql_array_except, "Each item once, in the order first seen.",
     "array_distinct([3, 1, 3])", "[3,1]", STREAM_ROW},
    {"array_union", "array|null a, array|null b", sql_array_union, "The items of either, likewise.",
     "array_union([3, 1], [1, 4])", "[3,1,4]", STREAM_ROW},
    {"array_except", "array a, array|null b", sql_array_except, "The items of a that b lacks, likewise.",
     "array_except([3, 1, 3], [1])", "[3]", STREAM_ROW},
    {"array_intersect", "array a, array b", sql_array_intersect, "The items of both, in b's order.",
     "array_intersect([3, 1, 4], [4, 5, 3])", "[4,3]", STREAM_ROW},
    {0},
};

const struct function_group set_functions = {"Arrays as sets", functions};
