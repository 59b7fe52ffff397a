/* tree: a statement as the parser makes it. The binder then rewrites it in place for the evaluator. */
#pragma once

#include "common/fields.h"
#include "ruled/sql/compiler.h"

/* Comments list the operands. */
enum expr_kind {
    EXPR_CONSTANT,
    EXPR_NAME,       /* the binder makes it one of the next three */
    EXPR_KEY,        /* of the payload */
    EXPR_COLUMN,     /* of the message */
    EXPR_ALIAS,      /* perhaps the column that it hides, which is read if the alias is undefined */
    EXPR_PATH,       /* a value, then steps: keys, indexes and slices */
    EXPR_SLICE,      /* the step [first..last] */
    EXPR_CUT,        /* the step [from:to] */
    EXPR_ARRAY,      /* items */
    EXPR_RANGE,      /* first, last */
    EXPR_NEGATE,     /* a number */
    EXPR_ARITHMETIC, /* left, right */
    EXPR_COMPARE,    /* left, right */
    EXPR_MATCH,      /* topic, filter */
    EXPR_LIKE,       /* text, pattern */
    EXPR_BETWEEN,    /* value, low, high */
    EXPR_IN,         /* value, array */
    EXPR_IS_NULL,    /* value */
    EXPR_NOT,        /* condition */
    EXPR_AND,        /* conditions */
    EXPR_OR,         /* conditions */
    EXPR_CASE,       /* subject, pairs of WHEN and THEN, ELSE; without a subject it is true */
    EXPR_CALL,       /* arguments */
    EXPR_ONCE,       /* a value that is the same for each item of a FOREACH */
};

enum arithmetic { ADD, SUBTRACT, MULTIPLY, DIVIDE, QUOTIENT, REMAINDER };

/* A comparison is the set of outcomes for which it holds. */
enum outcome { LESS = 1, EQUAL = 2, GREATER = 4 };

/* How often a value can change. */
enum varies { NEVER, PER_MESSAGE, PER_ITEM };

/* A statement has up to two lists of fields. */
enum level { LEVEL_MESSAGE, LEVEL_ITEM, LEVELS };

struct expr {
    enum expr_kind kind : 8;
    enum varies varies : 8;
    uint8_t op; /* an enum arithmetic, or a set of enum outcome */
    uint16_t height;
    uint16_t accepts; /* as an argument: a set of TYPE() bits */
    struct place place;
    struct expr *operands, *next;
    union {
        struct value constant;
        struct bytes name; /* of a name, a key, or a call that is not bound yet */
        const struct column *column;
        struct {
            enum level level;
            uint32_t slot; /* an alias's in its row, or an EXPR_ONCE's among those */
        };
        struct {
            const struct function *function;
            void *prepared;
        };
    };
};

#define EACH_EXPR(each, first) for (__auto_type each = (first); each; each = each->next)

struct output {
    struct expr *value;
    struct bytes name;  /* the key in the row */
    struct expr *steps; /* from there to a nested place, as in AS a.b */
    bool is_alias;      /* later expressions can read it by its name */
    bool extends_star;  /* its steps start from what * gave under that name */
    uint32_t slot;
    struct output *next;
};

/* A list of fields. Those with the same name share a slot. */
struct projection {
    struct output *outputs;
    bool has_star;
    const struct output *after_star; /* the first field that follows it */
    uint32_t star_slot;              /* how many slots precede it */
    uint32_t slot_count;
};

struct statement {
    struct projection lists[LEVELS]; /* SELECT or FOREACH; DO */
    struct expr *where;
    const struct output *after_where; /* the first field that need not be evaluated before WHERE */

    const struct output *array; /* the last field of FOREACH; NULL in a SELECT */
    bool has_do;
    struct expr *incase;
    uint32_t once_count;
    uint32_t work_per_item;

    struct texts sources;
    const char *into;
};
