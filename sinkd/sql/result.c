#include "sinkd/sql/result.h"

#include <ctype.h>

struct sql_result sql_result_start(struct arena *arena, const struct sql_dialect *dialect)
{
    return (struct sql_result){dialect, builder_array(arena), builder_object(arena),
                               arena->size + SQL_MOST_RESULT_BYTES};
}

/* A name that the server has folded to capitals is given back as people write it. */
static struct bytes column_name(const struct sql_result *result, const char *column)
{
    struct bytes name = arena_copy(result->row.arena, bytes_of(column));
    if (result->dialect->folding == FOLDS_UP && !strpbrk(column, "abcdefghijklmnopqrstuvwxyz"))
        for (char *c = (char *)name.data; *c; c++)
            *c = (char)tolower((unsigned char)*c);
    return name;
}

void sql_result_add(struct sql_result *result, const char *column, struct value value)
{
    builder_put(&result->row, column_name(result, column), value_copy(result->row.arena, value));
}

bool sql_result_end_row(struct sql_result *result, struct error *err)
{
    builder_add(&result->rows, result->row.value);
    result->row = builder_object(result->rows.arena);
    return result->rows.arena->size <= result->arena_limit ||
           error_set(err, ERR_FULL, "the rows for one key take more than %d MB",
                     (int)(SQL_MOST_RESULT_BYTES / MIB));
}
