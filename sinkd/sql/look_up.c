/* Answers a lookup table's question: see sinkd/lookup.h. */
#include "proto/sql/names.h"
#include "sinkd/lookup.h"
#include "sinkd/sql/result.h"
#include "sinkd/sql/table.h"

enum { ENOUGH_BYTES = 8 * MIB };

struct asking {
    struct sql_job job;
    struct lookup *lookup;
    struct value question, answers;
};

/* Each key is asked for alone, so that the server's own rules of equality say which rows are whose. */
static bool ask(struct sql_job *job, void *session, struct error *err)
{
    struct asking *asking = CONTAINER_OF(job, asking, job);
    const struct sql_dialect *dialect = job->database->kind->dialect;
    struct bytes column = arena_copy(&job->arena, value_bytes(value_get(asking->question, "column")));
    SCOPED(buffer) name = {0};
    if (!sql_add_table(&name, dialect, value_bytes(value_get(asking->question, "table")), err) ||
        !sql_check_name(column, err))
        return false;
    struct sql_table table = {job, session, bytes_of(buffer_text(&name))};
    struct sql_statement query;
    if (!sql_table_select(&table, column, &query, err))
        return false;

    struct builder answers = builder_array(&job->arena);
    EACH_ITEM(key, value_get(asking->question, "keys")) {
        struct value bound = sql_bindable(&job->arena, sql_as_key(dialect, &job->arena, *key));
        struct sql_result result = sql_result_start(&job->arena, dialect);
        struct sql_request request = {job->database, &job->arena, &query, &bound, 1, .found = &result};
        /* A key that the column cannot hold equals none of its values. */
        bool is_answered = job->database->backend->run(session, &request, err) || err->code == SQL_BAD_ROW;
        if (!is_answered && err->code != ERR_FULL)
            return false;
        builder_add(&answers,
                    is_answered ? result.rows.value : value_copy(&job->arena, value_text(err->message)));
        if (job->arena.size > ENOUGH_BYTES)
            break;
    }
    asking->answers = answers.value;
    return true;
}

static void answer(struct job *job)
{
    struct asking *asking = CONTAINER_OF(job, asking, job.job);
    lookup_end(asking->lookup, asking->answers,
               asking->job.failure.code ? asking->job.failure.message : NULL);
    arena_release(&asking->job.arena);
    free(asking);
}

void sql_look_up(void *connector, struct value question, struct lookup *lookup)
{
    struct asking *asking = NEW(asking);
    *asking = (struct asking){{.use = ask}, lookup, question};
    sql_job_start(&asking->job, connector, ((struct sql_connector *)connector)->readers, answer);
}
