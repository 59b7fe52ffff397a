/* store_worker: the thread that does a store's reads and commits. For store.c only. */
#pragma once

#include <pthread.h>

#include "common/list.h"
#include "common/loop.h"
#include "common/map.h"
#include "common/store_file.h"

struct statement {
    struct statement *next;
    const char *sql;
    bool forgetting;
    struct argument arguments[];
};

/* A commit, or a read if it has .on_rows, or a copy if it has .on_copied. */
struct job {
    struct node node;
    struct arena arena;
    struct statement *first, *last;
    size_t bytes;
    uint64_t asked_ns;
    store_done_fn *on_done;
    store_rows_fn *on_rows;
    store_copied_fn *on_copied;
    void *context;
    struct value rows;
    struct store_file_copy *copy;
};

/* What the thread tells the loop. */
struct store_health {
    struct error trouble; /* ERR_NONE while commits succeed */
    int64_t used_bytes;
    uint64_t bad_checksums;
};

struct store_worker {
    const char *path, *spare_path;
    pthread_t thread;
    uv_async_t wake_loop;

    pthread_mutex_t db_lock;
    sqlite3 *db;
    int64_t page_size;
    struct map prepared;
    struct store_health found;
    bool has_spare, shrinking;
    int64_t wasteful_since; /* 0 unless most of the file is free pages */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    struct list queued, finished;
    struct job *copying;
    size_t unfinished;
    struct store_health health;
    bool stopping;
};

/* Takes over .db, and signals .wake_loop whenever a job finishes or .health changes. */
void store_worker_start(struct store_worker *worker);
void store_worker_submit(struct store_worker *worker, struct job *job);
bool store_worker_copy(struct store_worker *worker, struct job *job); /* false if one is under way */
void store_worker_stop(struct store_worker *worker); /* after the queued jobs, unless they are failing */

/* Runs a query on the calling thread. Damaged BLOBs are undefined. */
typedef void store_worker_row_fn(void *context, struct value columns);
MUST_USE bool store_worker_query(struct store_worker *worker, const char *sql,
                                 const struct argument *arguments, store_worker_row_fn *visit, void *context,
                                 struct error *err);
