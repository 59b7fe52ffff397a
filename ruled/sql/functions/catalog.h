/* catalog: all the functions, and what their rows say. */
#pragma once

#include "ruled/sql/functions/function.h"

enum { MAX_PARAMETERS = 6 };

extern const struct function_group aggregate_functions, analytic_functions, window_functions;
extern const struct function_group cast_functions, slice_functions, object_functions, list_functions,
    set_functions, json_path_functions, calendar_functions, schema_functions;
extern const struct function_group math_functions, type_functions, conversion_functions,
    conditional_functions, string_functions, formatting_functions, regex_functions, map_functions,
    array_functions, hash_functions, encoding_functions, compression_functions, bit_functions, time_functions,
    system_functions, context_functions, jq_functions;

const struct function *function_find(struct bytes name, enum dialect dialect); /* in any case; or NULL */
/* A row, in the arena, for a function that a user has registered; or NULL. */
const struct function *user_function_find(struct arena *arena, struct bytes name);
struct nearest function_nearest(struct bytes name, enum dialect dialect);

struct parameter {
    struct bytes type, name;
    uint16_t accepts; /* a set of TYPE() bits */
    bool is_optional;
    bool takes_a_name; /* a bare name stands for its own text */
};

struct signature {
    struct parameter parameters[MAX_PARAMETERS];
    int count, required;
    bool repeats; /* its last parameter */
};

struct signature signature_of(const struct function *function);

/* Calls a function that needs only one argument, and no preparation. Null gives null. */
struct value function_apply(struct run *run, const struct function *function,
                            const struct signature *signature, struct value argument);
