/* rows: a batch as plain values, which a thread can take over. */
#pragma once

#include "sinkd/sql/driver.h"

enum sql_verb { VERB_INSERT, VERB_UPDATE, VERB_UPSERT, VERB_DELETE };

/* Rows that follow one another and take the same statement. */
struct sql_run {
    size_t rows, first_value;
    /* Of an action with a table. Unless it inserts, the last column is the key. */
    enum sql_verb verb;
    const struct bytes *columns;
    size_t width;
};

struct sql_rows {
    VECTOR(struct sql_run) runs;
    VECTOR(struct value) values;
};

/* Rejects the rows that make no values. The others' texts are copied into the arena. */
void sql_rows_gather(struct sql_rows *rows, struct arena *arena, struct batch *batch);
void sql_rows_release(struct sql_rows *rows);

struct value sql_bindable(struct arena *arena, struct value value); /* as a request holds it */
/* As text, where a key of 7 would otherwise meet "007" in a text column, and one of 0 even every word. */
struct value sql_as_key(const struct sql_dialect *dialect, struct arena *arena, struct value value);
