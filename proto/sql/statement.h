/* statement: an action's `sql`, taken apart so that values are bound and rows can share one statement. */
#pragma once

#include "common/template.h"
#include "proto/sql/dialect.h"

enum { SQL_MOST_VALUES = 2000 }; /* for one row */

/* Its text is .head, .tuple and .tail. In the tuple a NUL stands for each value. */
struct sql_statement {
    struct bytes head, tuple, tail;
    size_t width; /* how many values */
    bool repeats; /* with the tuple once for each row, and commas between, it means the same as one a row */
    /* Set if it does no more than insert its values. The columns are in brackets. */
    struct bytes table, columns;
};

/* Where one value comes from. */
struct sql_slot {
    const struct template *template;
    bool is_text;    /* it was written inside a string */
    bool of_message; /* the row's own fields do not count */
};

struct sql_template {
    struct sql_statement statement;
    const struct sql_slot *slots;
};

/* The result lies in the arena. */
MUST_USE bool sql_template_compile(struct arena *arena, const struct sql_dialect *dialect, struct bytes sql,
                                   struct sql_template *out, struct error *err);

/* As in SQL, a string with a null in it is null. The result may lie in `text`, which is emptied first. */
struct value sql_slot_value(const struct sql_slot *slot, struct scope scope, struct buffer *text);
