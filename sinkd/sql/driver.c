#include "sinkd/sql/driver.h"

#include "proto/sql/names.h"

enum { READERS = 2 }; /* for probes and lookups */

void *sql_open(const struct sql_backend *backend, const void *config, struct setup *setup, struct error *err)
{
    struct sql_connector *connector = ARENA_NEW(setup->arena, sql_connector);
    const struct sql_kind *kind = CONTAINER_OF(setup->kind, sql_kind, kind);
    struct sql_login *login = &connector->database.login;
    connector->database = (struct sql_database){kind, backend};
    if (!sql_login_make(setup->arena, kind->dialect, config, login, err))
        return NULL;
    login->port = login->port ?: kind->port;
    setup->lanes = (size_t)MAX(login->config.pool_size, 1);
    connector->writers = blocking_new(setup->lanes, backend->hang_up);
    connector->readers = blocking_new(READERS, backend->hang_up);
    return connector;
}

void sql_close(void *connector)
{
    blocking_free(((struct sql_connector *)connector)->writers);
    blocking_free(((struct sql_connector *)connector)->readers);
}

const void *sql_prepare(void *connector, const void *parameters, struct setup *setup, struct error *err)
{
    const struct sql_dialect *dialect = ((struct sql_connector *)connector)->database.kind->dialect;
    const struct sql_parameters *given = parameters;
    struct sql_action *action = ARENA_NEW(setup->arena, sql_action);
    *action = (struct sql_action){dialect, given};
    SCOPED(buffer) table = {0};
    if (given->table
            ? !sql_add_table(&table, dialect, bytes_of(given->table), err)
            : !sql_template_compile(setup->arena, dialect, bytes_of(given->sql ?: dialect->default_sql),
                                    &action->template, err))
        return NULL;
    action->table = arena_copy(setup->arena, buffer_bytes(&table));
    return action;
}

static bool attempt(struct sql_job *job, void **session)
{
    const struct sql_backend *backend = job->database->backend;
    struct error *failure = &job->failure;
    *session = *session ?: backend->connect(job->database, failure);
    if (!*session) {
        failure->code = SQL_REFUSED;
        return false;
    }
    if (job->use(job, *session, failure)) {
        failure->code = ERR_NONE;
        return true;
    }
    /* After trouble of its own a server may have become a standby, with another behind its name. */
    bool is_sound = failure->code != SQL_REFUSED && failure->code != SQL_LINK_LOST;
    if (!is_sound || !backend->step(*session, job->database, SQL_STEP_ROLLBACK, &(struct error){0}))
        backend->hang_up(TAKE(*session));
    return false;
}

/* A connection may have been closed while it was idle, which says nothing of the server now. */
static void work(struct job *base, void **session)
{
    struct sql_job *job = CONTAINER_OF(base, sql_job, job);
    bool was_idle = *session;
    if (!attempt(job, session) && was_idle && job->failure.code == SQL_LINK_LOST)
        attempt(job, session);
}

void sql_job_start(struct sql_job *job, const struct sql_connector *connector, struct blocking *pool,
                   void (*done)(struct job *job))
{
    job->job = (struct job){work, done};
    job->database = &connector->database;
    blocking_run(pool, &job->job);
}

struct probing {
    struct sql_job job;
    const struct sql_action *action;
    struct probe *probe;
};

static bool examine(struct sql_job *job, void *session, struct error *err)
{
    const struct sql_backend *backend = job->database->backend;
    const struct sql_action *action = CONTAINER_OF(job, probing, job)->action;
    struct sql_statement statement = {.tuple = bytes_of(backend->ping)};
    struct sql_request request = {job->database, &job->arena, &statement, .rows = 1};
    if (!action || !backend->check || job->database->kind == backend->without_transactions)
        return backend->run(session, &request, err);
    if (action->table.len)
        statement.tuple =
            bytes_of(arena_printf(&job->arena, "INSERT INTO %s %s", action->table.data, backend->empty_row));
    else
        statement = action->template.statement;
    return backend->check(session, &request, err);
}

static void end_probe(struct job *job)
{
    struct probing *probing = CONTAINER_OF(job, probing, job.job);
    probe_end(probing->probe, probing->job.failure.code ? probing->job.failure.message : NULL);
    arena_release(&probing->job.arena);
    free(probing);
}

void sql_probe(void *connector, const void *action, struct probe *probe)
{
    struct probing *probing = NEW(probing);
    *probing = (struct probing){{.use = examine}, action, probe};
    sql_job_start(&probing->job, connector, ((struct sql_connector *)connector)->readers, end_probe);
}
