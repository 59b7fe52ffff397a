/* plan: the stages of a statement that does more than turn one message into rows.
 *
 * An input is first reduced to a record: an array of cells, which hold just what the statement reads of it.
 * All else is evaluated on a tuple, which has a record for each relation, so it may happen long after. */
#pragma once

#include "ruled/sql/bounds.h"
#include "ruled/sql/tree.h"

/* In a record, the first cell says which relation is its home. */
enum { HOME_CELL, FIRST_CELL };

struct cell {
    struct expr *value; /* reads the input; an EXPR_ANALYTIC is evaluated later, in the order of time */
    uint32_t slot;
    struct cell *next;
};

enum join { JOIN_INNER, JOIN_LEFT, JOIN_RIGHT, JOIN_FULL, JOIN_CROSS, JOINS };
extern const char *const join_names[JOINS];

/* Expressions that lie in a tree, and so cannot be linked again. */
struct exprs {
    const struct expr **items;
    uint32_t count;
};

/* What FROM or a JOIN names. A topic rule has one, without a source. */
struct relation {
    struct bytes name; /* its alias, if it has one */
    const struct source *source;
    struct place place;

    uint8_t home; /* the first relation with this source, which has the cells for all of them */
    struct cell *cells;
    uint32_t cell_count;

    enum join join;
    struct expr *on;
    struct exprs earlier_keys, own_keys; /* the two sides of the equalities in ON */
    struct bytes lookup_column;          /* what the first of own_keys is, in a lookup table */
};

enum window_kind { NO_WINDOW, TUMBLING, HOPPING, SLIDING, SESSION, COUNTING, STATE, WINDOW_KINDS };
extern const char *const window_names[WINDOW_KINDS];

enum { SECOND_MS = 1000, MINUTE_MS = 60 * SECOND_MS, HOUR_MS = 60 * MINUTE_MS, DAY_MS = 24 * HOUR_MS };

struct window {
    enum window_kind kind;
    struct place place;
    int64_t length;         /* in milliseconds or rows */
    int64_t step;           /* from one window to the next; a sliding window's delay, a session's gap */
    int64_t pane;           /* the most that divides both length and step */
    int64_t enclosing_unit; /* from whose start the first end is counted */
    struct expr *filter;
    struct expr *opens, *closes; /* conditions: OVER (WHEN ...), or a state window's */
    struct exprs partition;
};

struct sort_key {
    struct expr *value;
    bool descends;
    struct sort_key *next;
};

struct plan {
    struct relation relations[SQL_MAX_RELATIONS];
    uint32_t relation_count;
    struct window window;
    struct exprs keys; /* of GROUP BY */
    struct expr *having;
    struct sort_key *order;
    uint32_t order_count;
    int64_t limit; /* INT64_MAX if there is none */

    bool event_time;
    int64_t late_tolerance_ms;

    /* The binder finds the rest. */
    const struct statement *statement;
    struct exprs aggregates; /* calls, by the slot of their EXPR_AGGREGATE */
    uint32_t analytic_count;
    const struct output *unnested;
    bool is_stateful;
    bool is_grouped;     /* it makes a row of each group, not of each tuple */
    bool collects;       /* some aggregate needs all its values at once */
    bool where_is_early; /* it reads one record alone, so it is tested as that arrives */
    bool where_filters;  /* and a record that fails it does not even count towards the window */
    bool folds;          /* records go into their groups as they arrive, and are not kept */
    bool emits_empty;    /* windows without rows */
    uint32_t print;      /* tells its stored state from another query's */
};

static inline bool is_stream(const struct relation *relation)
{
    return !relation->source || relation->source->kind == SOURCE_STREAM;
}

/* What a rule has done so far. */
struct history {
    int64_t started;
    int64_t rows, row_time;
    int64_t emissions, emission_time;
};

/* What the expressions of a plan are evaluated on. */
struct frame {
    const struct value *tuple;   /* undefined stands for a record that an outer join did not find */
    const struct value *results; /* of the aggregates */
    bool has_fields;             /* the row is being made, so aliases can be read from it */
    int64_t time;                /* of the record that is arriving */
    int64_t window_start, window_end;
    int64_t row_number;
    struct history history;

    /* For an analytic function: it may replace what it remembered, if the row passes its WHEN. */
    struct memories *memories;
    struct value memory;
    bool passes_when;
};
