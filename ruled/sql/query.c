#include "ruled/sql/query.h"

#include "ruled/sql/bind.h"
#include "ruled/sql/eval.h"
#include "ruled/sql/warnings.h"

struct query {
    const struct dialect_choices *dialect;
    struct statement statement;
    struct texts warnings;
    struct program program;
};

struct query *query_compile_with(struct bytes sql, const struct query_options *options, struct error *err)
{
    AUTO(query) query = NEW(query);
    query->dialect = &dialects[options->dialect];
    SCOPED(arena) scratch = {0};
    struct compiler compiler = {query->dialect, &query->program, &scratch, err, options};

    struct parser parser = parser_start(&compiler, sql);
    parse_statement(&parser, &query->statement);
    if (!compiler.failed)
        bind_statement(&compiler, &query->statement);
    if (compiler.failed)
        return NULL;
    query->warnings = find_warnings(&parser, &query->statement);
    return TAKE(query);
}

struct query *query_compile(struct bytes sql, enum dialect dialect, struct error *err)
{
    return query_compile_with(sql, &(struct query_options){.dialect = dialect}, err);
}

void query_free(struct query *query)
{
    if (query)
        program_release(&query->program);
    free(query);
}

bool query_check(const struct query *query, struct error *err)
{
    return program_check(&query->program, err);
}

struct texts query_sources(const struct query *query)
{
    return query->statement.sources;
}

struct texts query_warnings(const struct query *query)
{
    return query->warnings;
}

const char *query_into(const struct query *query)
{
    return query->statement.into;
}

enum json_style query_json_style(const struct query *query)
{
    return query->dialect->json_style;
}

bool query_loops(const struct query *query)
{
    return query->statement.array;
}

bool query_run(const struct query *query, struct bytes rule_id, struct input *input, struct value *rows,
               struct error *err)
{
    struct run run = run_start(query->dialect, input->arena, err);
    run.input = input;
    run.work_left >>= input->strikes;
    run.rule_id = rule_id;
    *rows = eval_statement(&run, &query->statement);
    return !run.failed || weigh_failure(&run);
}

struct query_state *query_state_new(const struct query *query, int64_t now)
{
    return NULL;
}

void query_state_free(struct query_state *state)
{
    free(state);
}

bool query_feed(const struct query *query, struct query_state *state, struct bytes rule_id,
                struct input *input, emit_fn *emit, void *context)
{
    struct value rows;
    struct error err;
    if (!query_run(query, rule_id, input, &rows, &err)) {
        emit(context, UNDEFINED, &err);
        return false;
    }
    if (rows.type == VALUE_ARRAY)
        emit(context, rows, NULL);
    return rows.type == VALUE_ARRAY;
}

void query_advance(const struct query *query, struct query_state *state, struct bytes rule_id,
                   struct input *input, emit_fn *emit, void *context)
{
}

int64_t query_deadline(const struct query_state *state)
{
    return FOREVER;
}

bool query_state_is_full(const struct query_state *state)
{
    return false;
}

void query_state_save(const struct query_state *state, struct buffer *out)
{
}

bool query_state_load(struct query_state *state, struct bytes saved)
{
    return saved.len == 0;
}

struct value query_plan(const struct query *query, struct arena *arena)
{
    struct builder stages = builder_array(arena);
    if (query->statement.where)
        builder_add(&stages, OBJECT(arena, {"name", value_text("filter")}, {"detail", value_text("WHERE")}));
    builder_add(&stages, OBJECT(arena, {"name", value_text("project")}, {"detail", value_text("SELECT")}));
    return stages.value;
}
