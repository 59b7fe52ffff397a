/* records: the rows of one JSON, line-by-line or CSV file, read a piece at a time. */
#pragma once

#include "ruled/stream/stream.h"

/* Where the next record starts. Stored data. */
struct bookmark {
    uint64_t inode;
    int64_t offset, line;
    int64_t open_arrays; /* of a JSON file */
};

struct records;

/* Goes on from the bookmark if that is of this file; {0} is of none. NULL and *err on failure. */
struct records *records_open(const struct stream *stream, const char *path, struct bookmark from,
                             struct error *err);
void records_free(struct records *records); /* accepts NULL */
DEFINE_CLEANUP(records);

struct bookmark records_bookmark(const struct records *records);

/* Sets *out to the next record's array of rows, which may be empty; to a string that says what is wrong with
 * it; or to undefined at the end. It lasts until the next call. False if no more can be read. */
MUST_USE bool records_next(struct records *records, struct arena *arena, struct value *out,
                           struct error *err);
