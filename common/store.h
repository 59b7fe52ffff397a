/* store: one SQLite file, written by a thread of its own so that no sync ever stalls the loop.
 *
 * Every commit is synced. Every BLOB carries a checksum, which is added and removed here; a row that
 * fails it raises an alarm. A damaged file is set aside, and what can be read of it is kept.
 * Call these from the loop's thread; callbacks run there too, in the order of the calls. */
#pragma once

#include "common/error.h"
#include "common/histogram.h"

struct store_spec {
    const char *name; /* the file is NAME.db */
    /* Scripts that each raise the format version by one, ending with NULL. Never change a released one. */
    const char *const *migrations; /* every table needs rowids above zero: salvage goes by them */
    bool small_pages; /* a small commit then writes a quarter less, and a large one takes longer */
};

struct store;

/* NULL and *err if the file cannot be opened, or a newer release wrote it. */
struct store *store_open(const char *dir, const struct store_spec *spec, struct error *err);
void store_free(struct store *store); /* waits for what was asked, without calling back; accepts NULL */
DEFINE_CLEANUP(store);

/* Whether this open found damage, so that rows may be missing. */
bool store_was_damaged(const struct store *store);
/* The size of what it holds, as of the last commit. */
int64_t store_used_bytes(const struct store *store);

/* Arguments are copied. SQL is not: it must be a literal, and is prepared once. */
struct argument {
    enum { ARGUMENT_END, ARGUMENT_NULL, ARGUMENT_INT, ARGUMENT_TEXT, ARGUMENT_BLOB } type;
    int64_t integer;
    struct bytes bytes;
};

#define SQL_NULL ((struct argument){.type = ARGUMENT_NULL})
#define SQL_INT(number) ((struct argument){.type = ARGUMENT_INT, .integer = (int64_t)(number)})
#define SQL_TEXT(b) ((struct argument){.type = ARGUMENT_TEXT, .bytes = (b)}) /* NULL if .data is */
#define SQL_BLOB(b) ((struct argument){.type = ARGUMENT_BLOB, .bytes = (b)})
#define SQL_ARGUMENTS(...) ((const struct argument[]){__VA_ARGS__ __VA_OPT__(, ){.type = ARGUMENT_END}})

/* Adds a statement to the store's next commit. */
#define store_write(store, sql, ...) store_add(store, sql, SQL_ARGUMENTS(__VA_ARGS__))
void store_add(struct store *store, const char *sql, const struct argument *arguments);

/* The same, for a DELETE that depends on nothing uncommitted. When a commit fails for want of room,
 * these still go through, so that a full store can drain. */
#define store_forget(store, sql, ...) store_add_forgetting(store, sql, SQL_ARGUMENTS(__VA_ARGS__))
void store_add_forgetting(struct store *store, const char *sql, const struct argument *arguments);

/* The bytes of what has been added and is not yet on disk. */
size_t store_pending_bytes(const struct store *store);
size_t store_uncommitted_bytes(const struct store *store); /* the part that no commit has taken yet */

/* Commits all that was added, as one transaction, and calls `done` (which may be NULL) once it would survive
 * a power cut. Commits that wait for the disk together share one sync. A commit that fails raises an alarm
 * and is tried again until it succeeds, with later ones behind it: `done` is never told of a failure. */
typedef void store_done_fn(void *context);
void store_commit(struct store *store, store_done_fn *done, void *context);
/* How long the commits that held something took to be called back. */
const struct histogram *store_commit_latency(const struct store *store);
/* Why commits are failing, or NULL. */
const struct error *store_trouble(const struct store *store);

/* Reads what has been committed. `rows` is an array of arrays of integers, strings and nulls, lent for the
 * call; it is undefined if the read failed. A row that failed its checksum has undefined for that BLOB. */
typedef void store_rows_fn(void *context, struct value rows);
#define store_read(store, done, context, sql, ...) \
    store_read_with(store, done, context, sql, SQL_ARGUMENTS(__VA_ARGS__))
void store_read_with(struct store *store, store_rows_fn *done, void *context, const char *sql,
                     const struct argument *arguments);

/* Copies the file to NAME.db.backup, a piece between one commit and the next. The copy holds exactly what was
 * committed when it ends. `err` is NULL if it is whole. One at a time. */
#define STORE_COPY_SUFFIX ".backup"
typedef void store_copied_fn(void *context, const struct error *err);
void store_copy(struct store *store, store_copied_fn *done, void *context);

/* Blocks, so it is for start-up only: lends `visit` the columns of each intact row. */
typedef void store_row_fn(void *context, const struct value *columns);
MUST_USE bool store_scan(struct store *store, const char *sql, store_row_fn *visit, void *context,
                         struct error *err);

/* Calls back for everything that has been asked of the store, blocking until it is done or failing.
 * For start-up and shut-down. */
void store_wait(struct store *store);
