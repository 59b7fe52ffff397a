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
    EXPR_STAR,       /* what * means; .name is that of stream.* */
    EXPR_MERGE,      /* objects, of which the first wins a clash */

    /* Only in a plan. */
    EXPR_CELL,      /* of the relation .op; perhaps another, which is read if this one is undefined */
    EXPR_FIELD,     /* an alias: the field's own expression, which serves until the row is made */
    EXPR_AGGREGATE, /* its result */
    EXPR_ANALYTIC,  /* call, WHEN, keys of PARTITION BY */
};

/* DIVIDE_WHOLE is QUOTIENT for two integers, and otherwise DIVIDE. */
enum arithmetic {
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    DIVIDE_WHOLE,
    QUOTIENT,
    REMAINDER,
    BIT_AND,
    BIT_OR,
    BIT_XOR
};

/* A comparison is the set of outcomes for which it holds. */
enum outcome { LESS = 1, EQUAL = 2, GREATER = 4 };

/* How often a value can change. */
enum varies { NEVER, PER_MESSAGE, PER_ITEM };

/* A statement has up to two lists of fields. */
enum level { LEVEL_MESSAGE, LEVEL_ITEM, LEVELS };

struct expr {
    enum expr_kind kind : 8;
    enum varies varies : 4;
    bool is_loose : 1;      /* it comes of a schemaless column, whose integers divide as floats */
    bool needs_window : 1;  /* it has no value until its window closes */
    bool has_aggregate : 1; /* which is one reason for that */
    bool is_negated : 1;    /* it is the IN of NOT IN, or the like */
    uint8_t op;             /* an enum arithmetic, or a set of enum outcome */
    uint8_t reads;          /* a set of relations */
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
            uint32_t slot; /* an alias's in its row, a cell's in its record, or another's among its kind */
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
    bool is_bare;       /* it is a column under its own name */
    bool is_invisible;  /* it is left out of the row */
    bool spreads;       /* other columns or rows are made of its value */
    bool hides_column;  /* its alias is a name that it reads */
    uint32_t slot;
    struct output *next;
};

/* A list of fields. Those with the same name share a slot. */
struct projection {
    struct output *outputs;
    struct expr *star;     /* NULL if it has none */
    struct expr *excepted; /* constants: the names in * EXCEPT(...) */
    bool omits_missing;
    bool may_hide;                   /* a field or a column of its star */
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

    struct plan *plan; /* NULL if a message is all that it needs */
    struct texts sources;
    const char *into;
};
