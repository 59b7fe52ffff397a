/* statement: CREATE, SHOW, DESCRIBE, EXPLAIN and DROP of streams and tables. */
#pragma once

#include "common/error.h"
#include "common/value.h"

/* Gives {verb, noun, name, columns, options} in the arena. The verb and the noun, "stream" or "table", are in
 * lower case and the options' names in upper case. `columns` is an object of types, and a type is
 * {type, items (a type), properties (like columns), default}. */
MUST_USE bool statement_parse(struct arena *arena, struct bytes sql, struct value *out, struct error *err);
