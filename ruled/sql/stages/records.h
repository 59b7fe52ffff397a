/* records: what a plan keeps of its inputs, as values and as bytes. */
#pragma once

#include "ruled/sql/run.h"

/* Reads run->input for the relation `home`. Its analytic cells are still undefined. */
struct value record_read_input(struct run *run, const struct plan *plan, uint32_t home);

/* The tuple of one record, in which other streams and tables are missing. */
const struct value *record_alone(struct arena *arena, const struct plan *plan, struct value record);

/* Bytes in the arena that are the same for equal values: 1 and 1.0 are, and so are null and undefined. */
struct bytes key_of(struct run *run, struct value array);
struct value eval_each(struct run *run, struct exprs exprs); /* an array */

/* A sheaf is values one after another, each packed behind its length. It is stored data. */
void sheaf_add(struct buffer *sheaf, struct value value);

struct reader {
    struct bytes rest;
    struct arena *arena; /* for arrays and objects; strings stay in the sheaf */
    bool failed;         /* from then on it gives undefined and 0 */
};

struct value sheaf_take(struct reader *reader);
int64_t sheaf_take_int(struct reader *reader);
struct bytes sheaf_take_bytes(struct reader *reader);

static inline void sheaf_add_int(struct buffer *sheaf, int64_t integer)
{
    sheaf_add(sheaf, value_int(integer));
}

/* The body runs as many times as the next integer says. */
#define EACH_SAVED(reader) \
    for (int64_t left_ = sheaf_take_int(reader); left_ > 0 && !(reader)->failed; left_--)
