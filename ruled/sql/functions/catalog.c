#include "ruled/sql/functions/catalog.h"

#include <inttypes.h>

static const struct function_group *const groups[] = {
    &math_functions,
    &type_functions,
    &conversion_functions,
    &cast_functions,
    &conditional_functions,
    &string_functions,
    &slice_functions,
    &formatting_functions,
    &regex_functions,
    &map_functions,
    &object_functions,
    &array_functions,
    &list_functions,
    &set_functions,
    &json_path_functions,
    &hash_functions,
    &encoding_functions,
    &compression_functions,
    &schema_functions,
    &bit_functions,
    &time_functions,
    &calendar_functions,
    &system_functions,
    &context_functions,
    &jq_functions,
    &aggregate_functions,
    &analytic_functions,
    &window_functions,
    NULL,
};

static const struct {
    const char *name;
    uint16_t accepts;
} types[] = {
    {"any", UINT16_MAX},
    {"null", TYPE(NULL) | TYPE(UNDEFINED)},
    {"bool", TYPE(BOOL)},
    {"int", TYPE(INT) | TYPE(UINT)},
    {"number", TYPE(INT) | TYPE(UINT) | TYPE(FLOAT)},
    {"string", TYPE(STRING)},
    {"name", TYPE(STRING)},
    {"array", TYPE(ARRAY)},
    {"map", TYPE(OBJECT)}, /* or the JSON text of one */
};

#define EACH_FUNCTION(function, group)                                        \
    for (const struct function_group *const *group = groups; *group; group++) \
        for (const struct function *function = (*group)->functions; function->name; function++)

enum fit { UNFIT, BORROWED, SHARED, OWN };

static enum fit fit_of(const struct function *function, enum dialect dialect)
{
    if (!function->dialects)
        return SHARED;
    if (function->dialects & (1U << dialect))
        return OWN;
    return dialect == DIALECT_PAYLOAD && (function->dialects & ONLY(STREAM)) ? BORROWED : UNFIT;
}

const struct function *function_find(struct bytes name, enum dialect dialect)
{
    const struct function *best = NULL;
    EACH_FUNCTION(function, group)
    if (bytes_is_nocase(name, function->name) &&
        fit_of(function, dialect) > (best ? fit_of(best, dialect) : UNFIT))
        best = function;
    return best;
}

struct nearest function_nearest(struct bytes name, enum dialect dialect)
{
    struct nearest nearest = {.wanted = name};
    EACH_FUNCTION(function, group)
    if (fit_of(function, dialect) != UNFIT)
        nearest_offer(&nearest, function->name);
    return nearest;
}

static uint16_t types_named(struct bytes names)
{
    uint16_t accepts = 0;
    while (names.data) {
        struct bytes name = bytes_cut(&names, '|');
        for (size_t i = 0; i < ARRAY_LEN(types); i++)
            accepts |= bytes_is(name, types[i].name) ? types[i].accepts : 0;
    }
    return accepts;
}

struct signature signature_of(const struct function *function)
{
    struct signature signature = {0};
    for (struct bytes rest = bytes_of(function->parameters); rest.len;) {
        struct bytes text = bytes_trim(bytes_cut(&rest, ',')), type = bytes_cut(&text, ' ');
        struct bytes name = bytes_head(text, text.data ? strcspn(text.data, "?.,") : 0);
        signature.parameters[signature.count++] =
            (struct parameter){type, name, types_named(type), name.len < text.len, bytes_is(type, "name")};
        signature.required += name.len == text.len;
        signature.repeats = bytes_contain(text, BYTES("..."));
    }
    return signature;
}

int64_t int_arg_within(const struct call *call, int index, int64_t low, int64_t high)
{
    int64_t given = int_arg(call, index);
    if (given >= low && given <= high)
        return given;
    struct bytes name = signature_of(call->function).parameters[index].name;
    if (given < low)
        fail(call->run, "%.*s must be at least %" PRId64 ", but it is %" PRId64, SHOW(name), low, given);
    else
        fail(call->run, "%.*s must be at most %" PRId64 ", but it is %" PRId64, SHOW(name), high, given);
    return low;
}

int choice_arg(const struct call *call, int index, const char *words)
{
    struct bytes given = string_arg(call, index), rest = bytes_of(words);
    for (int place = 0; rest.data; place++)
        if (!is_given(call, index) || bytes_equal(bytes_cut(&rest, '|'), given))
            return place;
    struct bytes name = signature_of(call->function).parameters[index].name;
    fail(call->run, "%.*s must be one of %s, but it is '%.*s'", SHOW(name), words,
         SHOW(bytes_head(given, 40)));
    return 0;
}

static struct value describe(struct arena *arena, const struct function *function, const char *group)
{
    struct signature signature = signature_of(function);
    struct builder in = builder_array(arena);
    for (enum dialect dialect = 0; dialect_names[dialect]; dialect++)
        if (function_find(bytes_of(function->name), dialect) == function)
            builder_add(&in, value_text(dialect_names[dialect]));
    return OBJECT(
        arena, {"name", value_text(function->name)}, {"group", value_text(group)},
        {"signature", value_text(arena_printf(arena, "%s(%s)", function->name, function->parameters))},
        {"min_args", value_int(signature.required)},
        {"max_args", signature.repeats ? NULL_VALUE : value_int(signature.count)},
        {"description", value_text(function->doc)}, {"example", value_text(function->example)},
        {"result", value_text(function->result)}, {"dialects", in.value});
}

struct value query_functions(struct arena *arena)
{
    struct builder all = builder_array(arena);
    EACH_FUNCTION(function, group)
    builder_add(&all, describe(arena, function, (*group)->title));
    return all.value;
}
