#include "common/store_worker.h"

#include <fcntl.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"

enum {
    MOST_COLUMNS = 32,
    RETRY_MS = 250,
    SPARE_SIZE = 1 * MIB,
    /* Shrinking moves what is still in use, while commits wait. */
    LEAST_WASTE = 1 * MIB,
    QUICK_TO_MOVE = 16 * MIB,
    WASTE_WORTH_A_PAUSE = 32,
    WASTE_GRACE_MS = 2000, /* a busy queue empties and fills all the time, and reuses its pages */
};

struct prepared {
    struct bytes key; /* the address of the SQL */
    const char *sql;
    sqlite3_stmt *statement;
};

static sqlite3_stmt *prepare(struct store_worker *worker, const char *sql)
{
    struct prepared *known =
        MAP_GET(&worker->prepared, ((struct bytes){(char *)&sql, sizeof(sql)}), prepared, key);
    if (known)
        return known->statement;
    sqlite3_stmt *statement = NULL;
    if (sqlite3_prepare_v3(worker->db, sql, -1, SQLITE_PREPARE_PERSISTENT, &statement, NULL) != SQLITE_OK)
        return NULL;
    known = NEW(prepared);
    *known = (struct prepared){{(char *)&known->sql, sizeof(sql)}, sql, statement};
    map_add(&worker->prepared, &known->key);
    return statement;
}

static void bind_argument(sqlite3_stmt *statement, int index, struct argument argument)
{
    if (argument.type == ARGUMENT_INT)
        sqlite3_bind_int64(statement, index, argument.integer);
    else if (argument.type == ARGUMENT_TEXT)
        sqlite3_bind_text64(statement, index, argument.bytes.data, argument.bytes.len, SQLITE_STATIC,
                            SQLITE_UTF8);
    else if (argument.type == ARGUMENT_BLOB)
        sqlite3_bind_blob64(statement, index, argument.bytes.data, argument.bytes.len, SQLITE_STATIC);
}

static bool execute(struct store_worker *worker, const char *sql, const struct argument *arguments,
                    store_worker_row_fn *visit, void *context, struct error *err)
{
    sqlite3_stmt *statement = prepare(worker, sql);
    int result = SQLITE_ERROR;
    for (int i = 0; statement && arguments[i].type != ARGUMENT_END; i++)
        bind_argument(statement, i + 1, arguments[i]);
    while (statement && (result = sqlite3_step(statement)) == SQLITE_ROW) {
        struct value columns[MOST_COLUMNS];
        int count = MIN(sqlite3_column_count(statement), MOST_COLUMNS);
        for (int i = 0; i < count; i++) {
            columns[i] = column_value(statement, i);
            worker->found.bad_checksums += columns[i].type == VALUE_UNDEFINED;
        }
        if (visit)
            visit(context, value_array(columns, (size_t)count));
    }
    bool done = result == SQLITE_DONE || store_file_error(worker->db, err);
    if (statement) {
        sqlite3_reset(statement);
        sqlite3_clear_bindings(statement);
    }
    if (!done && err->code == ERR_DAMAGED) {
        store_file_suspect(worker->path);
        log_fatal("%s is damaged (%s); the next start will keep what can be read", worker->path,
                  err->message);
    }
    return done;
}

static bool run(struct store_worker *worker, const char *sql, struct error *err)
{
    return execute(worker, sql, SQL_ARGUMENTS(), NULL, NULL, err);
}

bool store_worker_query(struct store_worker *worker, const char *sql, const struct argument *arguments,
                        store_worker_row_fn *visit, void *context, struct error *err)
{
    pthread_mutex_lock(&worker->db_lock);
    bool done = execute(worker, sql, arguments, visit, context, err);
    pthread_mutex_unlock(&worker->db_lock);
    return done;
}

static void keep_number(void *number, struct value columns)
{
    *(int64_t *)number = columns.items[0].integer;
}

static int64_t count_pages(struct store_worker *worker, const char *pragma)
{
    int64_t pages = 0;
    struct error ignored;
    execute(worker, pragma, SQL_ARGUMENTS(), keep_number, &pages, &ignored);
    return pages * worker->page_size;
}

static void measure(struct store_worker *worker)
{
    int64_t unused = count_pages(worker, "PRAGMA freelist_count");
    worker->found.used_bytes = count_pages(worker, "PRAGMA page_count") - unused;
    int64_t used = worker->found.used_bytes;
    if (unused < MAX(LEAST_WASTE, used <= QUICK_TO_MOVE ? used : used * WASTE_WORTH_A_PAUSE))
        worker->wasteful_since = 0;
    else if (!worker->wasteful_since)
        worker->wasteful_since = clock_steady();
}

static unsigned pages_to_give_back(void *worker, const char *schema, unsigned pages, unsigned unused,
                                   unsigned size)
{
    (void)schema, (void)pages, (void)size;
    return ((struct store_worker *)worker)->shrinking ? unused : 0;
}

/* All at once, by any commit: in slices, SQLite would search its whole free list for every page. */
static void give_space_back(struct store_worker *worker)
{
    worker->shrinking = true;
    sqlite3_exec(worker->db, "PRAGMA auto_vacuum = FULL", NULL, NULL, NULL);
    worker->shrinking = false;
    sqlite3_wal_checkpoint_v2(worker->db, NULL, SQLITE_CHECKPOINT_RESTART, NULL, NULL);
    worker->wasteful_since = 0;
    measure(worker);
}

/* On a full disk even a DELETE fails, for want of room in the log. The spare file is that room. */
static void hold_spare(struct store_worker *worker)
{
    int fd = open(worker->spare_path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    worker->has_spare = fd >= 0 && fallocate(fd, 0, 0, SPARE_SIZE) == 0;
    if (fd >= 0)
        close(fd);
}

/* Every statement of the jobs in one transaction, or only those that forget. */
static bool transact(struct store_worker *worker, const struct list *commits, bool all, struct error *err)
{
    bool begun = false, going = true;
    LIST_EACH(job, commits, job, node) {
        for (struct statement *each = job->first; each && going; each = each->next) {
            if (!all && !each->forgetting)
                continue;
            going = (begun || run(worker, "BEGIN", err)) &&
                    execute(worker, each->sql, each->arguments, NULL, NULL, err);
            begun = true;
        }
    }
    if (!begun)
        return true;
    going = going && run(worker, "COMMIT", err);
    if (!sqlite3_get_autocommit(worker->db))
        sqlite3_exec(worker->db, "ROLLBACK", NULL, NULL, NULL);
    measure(worker);
    return going;
}

static void make_room(struct store_worker *worker, const struct list *commits)
{
    struct error err;
    sqlite3_wal_checkpoint_v2(worker->db, NULL, SQLITE_CHECKPOINT_RESTART, NULL, NULL);
    if (!transact(worker, commits, false, &err) && worker->has_spare) {
        worker->has_spare = unlink(worker->spare_path) != 0;
        make_room(worker, &(struct list){0});
        transact(worker, commits, false, &err);
    }
    /* The log can use only room that the file has given back. A slice this small fits in the spare's. */
    sqlite3_wal_checkpoint_v2(worker->db, NULL, SQLITE_CHECKPOINT_RESTART, NULL, NULL);
    run(worker, "PRAGMA incremental_vacuum(128)", &err);
    sqlite3_wal_checkpoint_v2(worker->db, NULL, SQLITE_CHECKPOINT_RESTART, NULL, NULL);
}

static bool commit(struct store_worker *worker, const struct list *commits)
{
    struct error *trouble = &worker->found.trouble;
    bool was_failing = trouble->code != ERR_NONE;
    if (!transact(worker, commits, true, trouble)) {
        make_room(worker, commits);
        if (!transact(worker, commits, true, trouble))
            return false;
    }
    trouble->code = ERR_NONE;
    if (was_failing)
        hold_spare(worker);
    return true;
}

static void keep_row(void *rows, struct value columns)
{
    builder_add(rows, value_copy(((struct builder *)rows)->arena, columns));
}

static void read_rows(struct store_worker *worker, struct job *job)
{
    struct builder rows = builder_array(&job->arena);
    struct error err;
    if (execute(worker, job->first->sql, job->first->arguments, keep_row, &rows, &err))
        job->rows = rows.value;
    if (job->rows.type == VALUE_UNDEFINED) {
        log_error("cannot read %s: %s", worker->path, err.message);
        usleep(RETRY_MS * 1000); /* the reader may ask again at once */
    }
}

static void move_job(struct list *from, struct list *to, struct job *job)
{
    list_remove(from, &job->node);
    list_append(to, &job->node);
}

/* Moves the leading commits to `commits`, and returns the read that follows them if it may run now.
 * Reads overtake commits that are failing, or a full store could not drain. */
static struct job *take_jobs(struct store_worker *worker, struct list *commits)
{
    LIST_EACH(job, &worker->queued, job, node) {
        if (!job->on_rows) {
            move_job(&worker->queued, commits, job);
        } else if (commits->first && !worker->health.trouble.code) {
            return NULL;
        } else {
            list_remove(&worker->queued, &job->node);
            return job;
        }
    }
    return NULL;
}

static void wait_until(struct store_worker *worker, int64_t deadline)
{
    struct timespec until;
    clock_gettime(CLOCK_MONOTONIC, &until);
    int64_t ns = until.tv_nsec + MIN(deadline - clock_steady(), 3600000) * 1000000;
    until = (struct timespec){until.tv_sec + MAX(ns, 0) / 1000000000, MAX(ns, 0) % 1000000000};
    pthread_cond_clockwait(&worker->changed, &worker->lock, CLOCK_MONOTONIC, &until);
}

/* Does one piece of work outside the lock, which it is called with. */
static void work(struct store_worker *worker, struct job *read, struct list *commits)
{
    pthread_mutex_unlock(&worker->lock);
    pthread_mutex_lock(&worker->db_lock);
    bool committed = !read && commits->first && commit(worker, commits);
    if (read)
        read_rows(worker, read);
    else if (!commits->first)
        give_space_back(worker);
    struct store_health health = worker->found;
    pthread_mutex_unlock(&worker->db_lock);
    pthread_mutex_lock(&worker->lock);

    if (read) {
        list_append(&worker->finished, &read->node);
        worker->unfinished--;
    }
    for (; committed && commits->first; worker->unfinished--)
        move_job(commits, &worker->finished, LIST_HEAD_ITEM(commits, job, node));
    worker->health = health;
    pthread_cond_broadcast(&worker->changed);
    uv_async_send(&worker->wake_loop);
}

/* Like work(), it is called with the lock. */
static void copy_a_piece(struct store_worker *worker)
{
    struct job *job = worker->copying;
    pthread_mutex_unlock(&worker->lock);
    pthread_mutex_lock(&worker->db_lock);
    bool has_more = store_file_copy_more(job->copy, worker->db, worker->path);
    pthread_mutex_unlock(&worker->db_lock);
    pthread_mutex_lock(&worker->lock);
    if (has_more)
        return;
    list_append(&worker->finished, &TAKE(worker->copying)->node);
    uv_async_send(&worker->wake_loop);
}

static void *serve(void *context)
{
    struct store_worker *worker = context;
    struct list commits = {0};
    int64_t retry_at = 0;
    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping || (worker->unfinished && !worker->health.trouble.code)) {
        if (worker->copying)
            copy_a_piece(worker);
        struct job *read = take_jobs(worker, &commits);
        int64_t shrink_at = worker->wasteful_since ? worker->wasteful_since + WASTE_GRACE_MS : INT64_MAX;
        int64_t due = read ? 0 : commits.first ? retry_at : shrink_at;
        if (due > clock_steady()) {
            if (!worker->copying && !worker->stopping)
                wait_until(worker, due);
            continue;
        }
        work(worker, read, &commits);
        if (!read && commits.first)
            retry_at = clock_steady() + RETRY_MS;
    }
    if (worker->copying) {
        store_file_copy_end(worker->copying->copy);
        list_append(&worker->queued, &TAKE(worker->copying)->node);
    }
    while (commits.first)
        move_job(&commits, &worker->queued, LIST_HEAD_ITEM(&commits, job, node));
    pthread_mutex_unlock(&worker->lock);
    return NULL;
}

void store_worker_start(struct store_worker *worker)
{
    worker->page_size = store_file_number(worker->db, "PRAGMA page_size");
    sqlite3_autovacuum_pages(worker->db, pages_to_give_back, worker, NULL);
    hold_spare(worker);
    measure(worker);
    worker->health = worker->found;
    pthread_mutex_init(&worker->db_lock, NULL);
    pthread_mutex_init(&worker->lock, NULL);
    pthread_cond_init(&worker->changed, NULL);
    if (pthread_create(&worker->thread, NULL, serve, worker) != 0)
        log_fatal("cannot start a thread for %s", worker->path);
}

void store_worker_submit(struct store_worker *worker, struct job *job)
{
    pthread_mutex_lock(&worker->lock);
    list_append(&worker->queued, &job->node);
    worker->unfinished++;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_broadcast(&worker->changed);
}

bool store_worker_copy(struct store_worker *worker, struct job *job)
{
    pthread_mutex_lock(&worker->lock);
    bool is_free = !worker->copying;
    if (is_free)
        worker->copying = job;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_broadcast(&worker->changed);
    return is_free;
}

void store_worker_stop(struct store_worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    worker->stopping = true;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_broadcast(&worker->changed);
    pthread_join(worker->thread, NULL);

    MAP_EACH(prepared, &worker->prepared, prepared, key) {
        sqlite3_finalize(prepared->statement);
        free(prepared);
    }
    map_release(&worker->prepared);
    sqlite3_close(worker->db);
    unlink(worker->spare_path);
}
