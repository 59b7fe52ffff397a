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

struct query *query_compile(struct bytes sql, enum dialect dialect, struct error *err)
{
    AUTO(query) query = NEW(query);
    query->dialect = &dialects[dialect];
    SCOPED(arena) scratch = {0};
    struct compiler compiler = {query->dialect, &query->program, &scratch, err};

    struct parser parser = parser_start(&compiler, sql);
    parse_statement(&parser, &query->statement);
    if (!compiler.failed)
        bind_statement(&compiler, &query->statement);
    if (compiler.failed)
        return NULL;
    query->warnings = find_warnings(&parser, &query->statement);
    return TAKE(query);
}

void query_free(struct query *query)
{
    if (query)
        program_release(&query->program);
    free(query);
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
    run.rule_id = rule_id;
    *rows = eval_statement(&run, &query->statement);
    return !run.failed;
}
