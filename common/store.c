#include "common/store.h"

#include "common/alarm.h"
#include "common/store_worker.h"

struct store {
    struct arena arena;
    const char *damaged_alarm, *failing_alarm;
    struct store_worker worker;
    struct store_health health; /* the loop's copy */
    struct job *gathering;      /* the next commit */
    size_t pending_bytes;
    struct histogram latency;
    bool damaged;
};

static void job_free(struct job *job)
{
    if (job)
        arena_release(&job->arena);
    free(job);
}

static void job_add(struct job *job, const char *sql, const struct argument *arguments)
{
    size_t count = 0;
    while (arguments[count].type != ARGUMENT_END)
        count++;
    size_t size = sizeof(struct statement) + (count + 1) * sizeof(*arguments);
    struct statement *statement = arena_zalloc(&job->arena, size);
    statement->sql = sql;
    job->bytes += size;
    for (size_t i = 0; i < count; i++) {
        struct argument *copy = &statement->arguments[i];
        *copy = arguments[i];
        if (copy->type == ARGUMENT_BLOB)
            copy->bytes = blob_seal(&job->arena, copy->bytes);
        else if (copy->bytes.data)
            copy->bytes = arena_copy(&job->arena, copy->bytes);
        job->bytes += copy->bytes.len;
    }
    *(job->last ? &job->last->next : &job->first) = statement;
    job->last = statement;
}

static void report_bad_checksum(struct store *store)
{
    store->damaged = true;
    alarm_raise(store->damaged_alarm, "some records in %s failed their checksums and were skipped",
                store->worker.path);
}

static void take_health(struct store *store, struct store_health health)
{
    if (health.bad_checksums > store->health.bad_checksums)
        report_bad_checksum(store);
    if (health.trouble.code)
        alarm_raise(store->failing_alarm, "cannot write to %s: %s", store->worker.path,
                    health.trouble.message);
    else if (store->health.trouble.code)
        alarm_clear(store->failing_alarm);
    store->health = health;
}

/* Returns whether there was a finished job to call back for. */
static bool call_back(struct store *store)
{
    pthread_mutex_lock(&store->worker.lock);
    struct store_health health = store->worker.health;
    struct job *job = LIST_HEAD_ITEM(&store->worker.finished, job, node);
    if (job)
        list_remove(&store->worker.finished, &job->node);
    pthread_mutex_unlock(&store->worker.lock);

    take_health(store, health);
    if (!job)
        return false;
    if (job->on_rows) {
        job->on_rows(job->context, job->rows);
    } else if (job->on_copied) {
        job->on_copied(job->context, job->copy->err.code ? &job->copy->err : NULL);
    } else {
        store->pending_bytes -= job->bytes;
        if (job->bytes)
            histogram_add(&store->latency, (int64_t)(uv_hrtime() - job->asked_ns) / 1000);
        if (job->on_done)
            job->on_done(job->context);
    }
    job_free(job);
    return true;
}

static void on_wake(uv_async_t *handle)
{
    /* A callback may free the store, whose memory lasts until the handle has closed. */
    while (!uv_is_closing((uv_handle_t *)handle) && call_back(handle->data))
        continue;
}

struct store *store_open(const char *dir, const struct store_spec *spec, struct error *err)
{
    struct store *store = NEW(store);
    struct store_worker *worker = &store->worker;
    worker->path = arena_printf(&store->arena, "%s/%s.db", dir, spec->name);
    worker->spare_path = arena_printf(&store->arena, "%s/%s.spare", dir, spec->name);
    store->damaged_alarm = arena_printf(&store->arena, "store_damaged:%s", spec->name);
    store->failing_alarm = arena_printf(&store->arena, "store_failing:%s", spec->name);

    worker->db = store_file_open(worker->path, spec, &store->damaged, err);
    if (!worker->db) {
        arena_release(&store->arena);
        free(store);
        return NULL;
    }
    const char *aside = store_file_set_aside(&store->arena, worker->path);
    if (aside)
        alarm_raise(store->damaged_alarm,
                    "%s was damaged; its intact records were kept and the file set aside as %s", worker->path,
                    aside);

    uv_async_init(uv_default_loop(), &worker->wake_loop, on_wake);
    worker->wake_loop.data = store;
    store_worker_start(worker);
    call_back(store);
    return store;
}

static void free_memory(uv_handle_t *handle)
{
    struct store *store = handle->data;
    arena_release(&store->arena);
    free(store);
}

void store_free(struct store *store)
{
    if (!store)
        return;
    store_worker_stop(&store->worker);
    LIST_EACH(job, &store->worker.queued, job, node)
        job_free(job);
    LIST_EACH(job, &store->worker.finished, job, node)
        job_free(job);
    job_free(store->gathering);
    uv_close((uv_handle_t *)&store->worker.wake_loop, free_memory);
}

bool store_was_damaged(const struct store *store)
{
    return store->damaged;
}

int64_t store_used_bytes(const struct store *store)
{
    return store->health.used_bytes;
}

size_t store_uncommitted_bytes(const struct store *store)
{
    return store->gathering ? store->gathering->bytes : 0;
}

size_t store_pending_bytes(const struct store *store)
{
    return store->pending_bytes + store_uncommitted_bytes(store);
}

const struct histogram *store_commit_latency(const struct store *store)
{
    return &store->latency;
}

const struct error *store_trouble(const struct store *store)
{
    return store->health.trouble.code ? &store->health.trouble : NULL;
}

static struct job *next_commit(struct store *store)
{
    if (!store->gathering)
        store->gathering = NEW(job);
    return store->gathering;
}

void store_add(struct store *store, const char *sql, const struct argument *arguments)
{
    job_add(next_commit(store), sql, arguments);
}

void store_add_forgetting(struct store *store, const char *sql, const struct argument *arguments)
{
    store_add(store, sql, arguments);
    store->gathering->last->forgetting = true;
}

void store_commit(struct store *store, store_done_fn *done, void *context)
{
    struct job *job = next_commit(store);
    store->gathering = NULL;
    job->asked_ns = uv_hrtime();
    job->on_done = done;
    job->context = context;
    store->pending_bytes += job->bytes;
    store_worker_submit(&store->worker, job);
}

void store_read_with(struct store *store, store_rows_fn *done, void *context, const char *sql,
                     const struct argument *arguments)
{
    struct job *job = NEW(job);
    job->on_rows = done;
    job->context = context;
    job_add(job, sql, arguments);
    store_worker_submit(&store->worker, job);
}

void store_copy(struct store *store, store_copied_fn *done, void *context)
{
    struct job *job = NEW(job);
    job->copy = ARENA_NEW(&job->arena, store_file_copy);
    job->on_copied = done;
    job->context = context;
    if (store_worker_copy(&store->worker, job))
        return;
    job_free(job);
    done(context, &(struct error){ERR_CONFLICT, "an earlier backup is still being copied; try again"});
}

struct scan {
    struct store *store;
    store_row_fn *visit;
    void *context;
};

static void visit_if_intact(void *context, struct value columns)
{
    struct scan *scan = context;
    EACH_ITEM(column, columns) {
        if (column->type == VALUE_UNDEFINED) {
            report_bad_checksum(scan->store);
            return;
        }
    }
    scan->visit(scan->context, columns.items);
}

bool store_scan(struct store *store, const char *sql, store_row_fn *visit, void *context, struct error *err)
{
    struct scan scan = {store, visit, context};
    return store_worker_query(&store->worker, sql, SQL_ARGUMENTS(), visit_if_intact, &scan, err) ||
           error_prefix(err, "cannot read %s", store->worker.path);
}

void store_wait(struct store *store)
{
    struct store_worker *worker = &store->worker;
    do {
        pthread_mutex_lock(&worker->lock);
        while (worker->unfinished && !worker->health.trouble.code)
            pthread_cond_wait(&worker->changed, &worker->lock);
        pthread_mutex_unlock(&worker->lock);
    } while (!uv_is_closing((uv_handle_t *)&worker->wake_loop) && call_back(store));
}
