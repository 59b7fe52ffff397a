/* result: the rows that queries have found, within a bound. Backends fill it; see backend.h. */
#pragma once

#include "sinkd/sql/backend.h"

struct sql_result {
    const struct sql_dialect *dialect;
    struct builder rows, row;
    size_t arena_limit;
};

struct sql_result sql_result_start(struct arena *arena, const struct sql_dialect *dialect);
