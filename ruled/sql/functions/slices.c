/* The stream dialect's measures and parts of strings. Places count bytes, from 0. */
#include <inttypes.h>

#include "ruled/sql/functions/catalog.h"

enum side { START, END };

static struct value sql_numbytes(const struct call *call)
{
    return value_int(call->args[0].len);
}

static struct value add_spaces(const struct call *call)
{
    size_t count = (size_t)int_arg_within(call, 1, 0, INT64_MAX);
    if (!spend(call->run, count))
        return UNDEFINED;
    struct bytes text = string_arg(call, 0);
    char *padded = memset(arena_alloc(call->run->arena, text.len + count), ' ', text.len + count);
    memcpy(padded + (call->function->variant == START ? count : 0), text.data, text.len);
    return value_string((struct bytes){padded, text.len + count});
}

static struct value sql_substring(const struct call *call)
{
    int64_t start = int_arg_within(call, 1, 0, INT64_MAX);
    int64_t end = is_given(call, 2) ? int_arg_within(call, 2, start, INT64_MAX) : INT64_MAX;
    return value_string(bytes_skip(bytes_head(string_arg(call, 0), (size_t)end), (size_t)start));
}

static int64_t index_of(struct bytes text, struct bytes part)
{
    const char *at = memmem(text.data, text.len, part.data, part.len);
    return at ? at - text.data : -1;
}

static struct value sql_indexof(const struct call *call)
{
    struct bytes text = string_arg(call, 0), part = string_arg(call, 1);
    return value_int(text.data && part.data ? index_of(text, part) : -1);
}

static struct value has_at_side(const struct call *call)
{
    struct bytes text = string_arg(call, 0), part = string_arg(call, 1);
    if (!text.data || !part.data || part.len > text.len)
        return value_bool(false);
    return value_bool(
        bytes_start(bytes_skip(text, call->function->variant == END ? text.len - part.len : 0), part));
}

static struct value sql_split_value(const struct call *call)
{
    struct bytes rest = string_arg(call, 0), separator = string_arg(call, 1);
    if (!separator.len)
        return fail(call->run, "the separator is empty");
    int64_t wanted = int_arg(call, 2), count = 0;
    for (int64_t at = 0; wanted < 0 && at >= 0; count++) {
        at = index_of(rest, separator);
        rest = at < 0 ? string_arg(call, 0) : bytes_skip(rest, (size_t)at + separator.len);
    }
    for (int64_t place = 0, at = 0; at >= 0; place++) {
        at = index_of(rest, separator);
        if (place == wanted + count)
            return value_string(bytes_head(rest, (size_t)at));
        rest = bytes_skip(rest, (size_t)at + separator.len);
    }
    return fail(call->run, "the text has no part %" PRId64, wanted);
}

static const struct function functions[] = {
    {"numbytes", "string|null text", sql_numbytes, "The number of bytes; 0 for null.", "numbytes('naïve')",
     "6", STREAM_ROW, .is_whole = true},
    {"lpad", "string text, int count", add_spaces, "The text after that many spaces.", "lpad('a', 2)",
     "\"  a\"", STREAM_ROW, .variant = START},
    {"rpad", "string text, int count", add_spaces, "The text before that many spaces.", "rpad('a', 2)",
     "\"a  \"", STREAM_ROW, .variant = END},
    {"substring", "string text, int start, int end?", sql_substring,
     "The bytes from start, counted from 0, to just before end.", "substring('line-042', 2, 5)", "\"ne-\"",
     STREAM_ROW},
    {"indexof", "string|null text, string|null part", sql_indexof,
     "The byte at which the part first starts, or -1.", "indexof('line-042', '-')", "4", STREAM_ROW,
     .is_whole = true},
    {"startswith", "string|null text, string|null part", has_at_side,
     "Whether it starts with the part; false for null.", "startswith('err 31', 'err')", "true", STREAM_ROW,
     .variant = START},
    {"endswith", "string|null text, string|null part", has_at_side,
     "Whether it ends with the part, likewise.", "endswith('err 31', '31')", "true", STREAM_ROW,
     .variant = END},
    {"split_value", "string text, string separator, int place", sql_split_value,
     "One part, counted from 0 or back from -1. It fails if there is none.",
     "[split_value('a/b/c', '/', 1), split_value('a/b/c', '/', -1)]", "[\"b\",\"c\"]", STREAM_ROW},
    {0},
};

const struct function_group slice_functions = {"Parts of strings", functions};
