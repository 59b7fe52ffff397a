/* table: the rows of a lookup table, which all rules share. A column is indexed once it is looked up.
 * A table in memory is saved with each checkpoint; a file's is read again instead. */
#pragma once

#include "ruled/stream/stream.h"

struct table *table_new(const struct stream *stream);
void table_free(struct table *table); /* also forgets what was saved; accepts NULL */

/* Copies the row, which replaces the one with the same KEY. */
MUST_USE bool table_put(struct table *table, struct value row, struct error *err);

/* As struct source has it. */
struct value table_look_up(const struct source *source, struct bytes column, struct value value,
                           struct arena *arena);

/* Once the stored tables are made. */
MUST_USE bool tables_recover(struct error *err);
/* Applies a message to the tables in memory that read its topic. Its properties name the row kind. */
void tables_take(struct input *input);
