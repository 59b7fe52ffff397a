/* schema: a stream's declared columns, and the rows that fit them. */
#pragma once

#include "common/error.h"
#include "common/value.h"

extern const char *const column_type_names[];

struct schema {
    const struct column_type *row; /* NULL if no column is declared */
    bool strict;                   /* a row must have each column that has no default */
    bool from_text;                /* the format gives all values as text */
    bool from_json;                /* it gives bytes as base64 */
    struct bytes time_pattern;     /* such as yyyy-MM-dd; empty for the usual formats */
};

/* Set the other members first. `columns` is as statement.h has it, and must last as long as the arena. */
MUST_USE bool schema_compile(struct schema *schema, struct arena *arena, struct value columns,
                             struct error *err);

/* Leaves only the declared columns in *row, each as its type. */
MUST_USE bool schema_fit(const struct schema *schema, struct arena *arena, struct value *row,
                         struct error *err);

/* A number of ms since 1970, or a date. */
MUST_USE bool schema_read_time(const struct schema *schema, struct value given, int64_t *ms);
