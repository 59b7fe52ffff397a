/* settings_environment: WEIR_LISTENERS_API_BIND and its like, which take the place of the file's keys. */
#pragma once

#include "common/fields.h"

/* Sets in *document what the environment names, and puts in `places` each such key's dotted path with its
 * variable. A variable that starts with no table's name is somebody else's. */
MUST_USE bool settings_override(struct arena *arena, const struct field *tables, struct value *document,
                                struct builder *places, struct error *err);
