/* join: matches records by the equalities of ON, and keeps scan tables ready for that. */
#pragma once

#include "ruled/sql/stages/contents.h"

struct feed;

/* The records of one relation, in order and by key. {0} is empty. */
struct side {
    struct side_row *first, *last;
    struct map by_key; /* the first row of each */
    uint32_t count;
};

/* The tuples that the records of the streams make with each other and with the tables, as an array of arrays.
 */
struct value join_records(struct feed *feed, struct value records);

/* A scan table's side owns its rows. */
bool tables_add(struct feed *feed, struct value record);
void table_release(struct side *table);
void table_save(const struct side *table, struct buffer *out);
void table_load(struct side *table, struct usage *usage, struct reader *saved);
