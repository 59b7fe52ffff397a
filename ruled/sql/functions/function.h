/* function: what it takes to add one, which is a row in its group's table and a short C function. */
#pragma once

#include "ruled/sql/operators.h"

#define TYPE(name) (1U << VALUE_##name)
#define ONLY(dialect) (1U << DIALECT_##dialect)
#define STREAM_ROW .dialects = ONLY(STREAM)

/* The arguments have the types that the row names. An optional one that was left out is undefined.
 * In the stream dialect a call gives null at once if an argument is null and its type does not allow that,
 * and a whole float serves as an `int`. */
struct call {
    struct run *run;
    const struct function *function;
    const struct value *args;
    int count;
    void *prepared;
};

/* Turns one string argument into call->prepared: once if it is constant, else for each call. */
struct preparer {
    int argument;
    void *(*prepare)(struct bytes text, struct error *err); /* NULL and *err for a bad argument */
    void (*release)(void *prepared);                        /* may be NULL */
    void (*speed_up)(void *prepared); /* may be NULL; work that pays only for a constant */
};

/* What a function needs beyond its arguments. From OF_RECORD on, that includes a plan. */
enum function_role {
    SCALAR,
    OF_MESSAGE,      /* a plan calls it as the message arrives */
    OF_RECORD,       /* the same, but for a group it is window_end() */
    OF_WINDOW,       /* it has a value once the window has closed */
    OF_HISTORY,      /* what the rule has done */
    ANALYTIC,        /* it sees every row, and has the frame's memory */
    SPREADS,         /* it gives an object, whose members become columns */
    SPREADS_CHANGES, /* the same, with the frame's memory; each value comes after its name */
    UNNESTS,         /* it gives an array, whose items become rows */
};

struct function {
    const char *name;
    /* As in "string text, int|string size, int count?, any more...". `?` marks one that may be left out, and
     * `...` any number of them. catalog.c lists the types. */
    const char *parameters;
    struct value (*evaluate)(const struct call *call);
    const char *doc;
    const char *example, *result; /* the result is JSON */

    /* A set of ONLY() bits; 0 for all. A dialect prefers the row that names it, and `payload` also takes
     * any row of the stream dialect whose name is free. */
    unsigned dialects;
    bool is_whole;      /* an integer that it gives divides as one, whatever its arguments were */
    enum varies varies; /* even when its arguments do not */
    const struct preparer *preparer;
    enum function_role role;
    const struct aggregate *aggregate;
    bool (*check)(struct bytes first, struct error *err); /* of a constant, for query_check() */
    union {                                               /* for rows that share a C function */
        int variant;
        const char *detail;
        double (*math)(double);
    };
};

struct function_group {
    const char *title;
    const struct function *functions; /* ends with {0} */
};

static inline bool is_given(const struct call *call, int index)
{
    return call->args[index].type != VALUE_UNDEFINED;
}

static inline struct bytes string_arg(const struct call *call, int index)
{
    return value_bytes(call->args[index]);
}

/* One above INT64_MAX counts as that. */
static inline int64_t int_arg(const struct call *call, int index)
{
    return call->args[index].type == VALUE_UINT ? INT64_MAX : call->args[index].integer;
}

/* The arguments as an array; but a lone array stands for itself. */
static inline struct value spread_args(const struct call *call)
{
    bool is_lone_array = call->count == 1 && call->args[0].type == VALUE_ARRAY;
    return is_lone_array ? call->args[0] : value_array(call->args, (size_t)call->count);
}

/* These two fail the run for an argument that will not do, and then return the lowest that would. */
int64_t int_arg_within(const struct call *call, int index, int64_t low, int64_t high);
/* The place of a string among `words`, written "first|second"; 0 if it was left out. */
int choice_arg(const struct call *call, int index, const char *words);

/* A number, the text of one, or a boolean as 0 or 1. */
struct value number_arg(const struct call *call, int index);

/* For an array or an object, which keeps a place for what is missing. */
static inline struct value or_null(struct value value)
{
    return value.type == VALUE_UNDEFINED ? NULL_VALUE : value;
}
