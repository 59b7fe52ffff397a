#include <inttypes.h>

#include "ruled/sql/functions/catalog.h"
#include "ruled/sql/functions/characters.h"
#include "ruled/sql/paths.h"

static struct value item_at(struct run *run, struct value array, int64_t place)
{
    if (place < 1 || place > array.len)
        return array.len ? fail(run, "an array of %u has no item %" PRId64, array.len, place)
                         : fail(run, "the array is empty");
    return array.items[place - 1];
}

static struct value sql_nth(const struct call *call)
{
    return item_at(call->run, call->args[1], int_arg(call, 0));
}

static struct value sql_first(const struct call *call)
{
    return item_at(call->run, call->args[0], 1);
}

static struct value sql_last(const struct call *call)
{
    return item_at(call->run, call->args[0], call->args[0].len);
}

static struct value sql_length(const struct call *call)
{
    return value_int(call->args[0].type == VALUE_STRING ? count_characters(string_arg(call, 0))
                                                        : call->args[0].len);
}

static struct value sql_sublist(const struct call *call)
{
    int64_t start = is_given(call, 0) ? int_arg_within(call, 0, 1, INT64_MAX) : 1;
    struct value tail = path_cut(call->run, call->args[2], value_int(start - 1), UNDEFINED);
    return path_cut(call->run, tail, UNDEFINED, value_int(int_arg_within(call, 1, 0, INT64_MAX)));
}

static struct value sql_contains(const struct call *call)
{
    return value_bool(is_among(call->run, call->args[0], call->args[1]));
}

static const struct function functions[] = {
    {"nth", "int place, array items", sql_nth, "One item, counted from 1. It fails if there is none.",
     "nth(2, [5, 6])", "6"},
    {"first", "array items", sql_first, "The first item. It fails if there is none.", "first([5, 6])", "5"},
    {"last", "array items", sql_last, "The last item. It fails if there is none.", "last([5, 6])", "6"},
    {"length", "array|map|string value", sql_length, "The number of items, members or characters.",
     "length('naïve')", "5", .dialects = ONLY(PAYLOAD)},
    {"length", "array items", sql_length, "The number of items.", "length([5, 6])", "2",
     .dialects = ONLY(EMQX)},
    {"length", "array|map|string|null value", sql_length,
     "The number of items, members or characters; 0 for null.", "length(null)", "0", STREAM_ROW,
     .is_whole = true},
    {"sublist", "int start?, int length, array items", sql_sublist,
     "Up to that many items, from the start, which counts from 1.", "sublist(2, 2, [5, 6, 7, 8])", "[6,7]"},
    {"contains", "any value, array items", sql_contains,
     "Whether an item is the same as the value, in type too.", "contains(6, [5, 6])", "true"},
    {0},
};

const struct function_group array_functions = {"Arrays", functions};
