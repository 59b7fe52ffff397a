/* tuple: one row's part of a statement. */
#pragma once

#include "proto/kinds/http_sql.h"
#include "sinkd/http/database.h"

/* Null if the row has none. */
struct value slot_value(const struct sql_slot *slot, const struct scope *scope);

struct value *tuple_values(const struct sql_template *sql, const struct scope *scope); /* in its arena */

/* Appends the tuple with its values as literals, for a server that has nothing to bind them to and escapes
 * with backslashes. An object is a string of JSON, and so is an array unless the server `has_arrays`. */
void tuple_add(struct buffer *out, const struct sql_template *sql, const struct value *values,
               struct arena *arena, bool has_arrays);
