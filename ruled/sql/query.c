#include "ruled/sql/query.h"

#include <zlib.h>

#include "ruled/sql/bind.h"
#include "ruled/sql/eval.h"
#include "ruled/sql/stages/feed.h"
#include "ruled/sql/warnings.h"

struct query {
    const struct dialect_choices *dialect;
    struct statement statement;
    struct texts warnings;
    struct program program;
};

/* The same SQL keeps other cells if its streams' columns have changed. */
static uint32_t print_of(const struct plan *plan, struct bytes sql)
{
    uint32_t shape[SQL_MAX_RELATIONS + 1] = {plan->event_time};
    for (uint32_t i = 0; i < plan->relation_count; i++)
        shape[i + 1] = plan->relations[i].cell_count;
    return (uint32_t)crc32_z(crc32_z(0, (const Bytef *)sql.data, sql.len), (const Bytef *)shape,
                             sizeof(shape));
}

struct query *query_compile_with(struct bytes sql, const struct query_options *options, struct error *err)
{
    AUTO(query) query = NEW(query);
    query->dialect = &dialects[options->dialect];
    SCOPED(arena) scratch = {0};
    struct compiler compiler = {query->dialect, &query->program, &scratch, err, options};

    struct parser parser = parser_start(&compiler, sql);
    struct plan plan = {.relation_count = 1,
                        .event_time = options->event_time,
                        .late_tolerance_ms = options->late_tolerance_ms};
    parse_statement(&parser, &query->statement, &plan);
    if (!compiler.failed)
        bind_statement(&compiler, &query->statement, &plan);
    if (compiler.failed)
        return NULL;
    if (query->statement.plan)
        query->statement.plan->print = print_of(query->statement.plan, sql);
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
    return query->statement.array || (query->statement.plan && query->statement.plan->unnested);
}

/* In place, since copying a run that was just written stalls the processor for longer than a filter takes. */
static inline void run_on(struct run *run, const struct query *query, struct bytes rule_id,
                          struct input *input, struct error *err)
{
    run_start(run, query->dialect, input->arena, err);
    run->input = input;
    if (!query->statement.plan) /* state must come out the same when its messages are replayed */
        run->work_left >>= input->strikes;
    run->rule_id = rule_id;
}

struct query_state *query_state_new(const struct query *query, int64_t now)
{
    const struct plan *plan = query->statement.plan;
    return plan && plan->is_stateful ? state_new(plan, now) : NULL;
}

/* Sets no more than it must, since this is done for each message. */
static void feed_init(struct feed *feed, const struct query *query, struct query_state *state, emit_fn *emit,
                      void *context)
{
    feed->plan = query->statement.plan;
    feed->state = state;
    feed->frame = (struct frame){0};
    feed->is_abandoned = false;
    feed->emit = emit;
    feed->context = context;
}

bool query_feed(const struct query *query, struct query_state *state, struct bytes rule_id,
                struct input *input, emit_fn *emit, void *context)
{
    struct feed feed;
    run_on(&feed.run, query, rule_id, input, &feed.err);
    if (query->statement.plan) {
        feed_init(&feed, query, state, emit, context);
        return feed_input(&feed);
    }
    struct value rows = eval_statement(&feed.run, &query->statement);
    if (feed.run.failed) {
        weigh_failure(&feed.run);
        emit(context, UNDEFINED, &feed.err);
    } else if (rows.type == VALUE_ARRAY) {
        emit(context, rows, NULL);
    }
    return !feed.run.failed && rows.type == VALUE_ARRAY;
}

void query_advance(const struct query *query, struct query_state *state, struct bytes rule_id,
                   struct input *input, emit_fn *emit, void *context)
{
    if (!state)
        return;
    struct feed feed;
    run_on(&feed.run, query, rule_id, input, &feed.err);
    feed_init(&feed, query, state, emit, context);
    feed_tick(&feed);
}

struct gatherer {
    struct builder rows;
    struct error *err;
    bool has_emitted, failed;
};

static void gather(void *context, struct value rows, const struct error *err)
{
    struct gatherer *gatherer = context;
    if (err)
        *gatherer->err = *err;
    gatherer->failed |= err != NULL;
    gatherer->has_emitted = true;
    EACH_ITEM(row, rows)
        builder_add(&gatherer->rows, value_copy(gatherer->rows.arena, *row));
}

static bool run_alone(const struct query *query, struct bytes rule_id, struct input *input,
                      struct value *rows, struct error *err)
{
    AUTO(query_state) state = query_state_new(query, input->message->time);
    struct gatherer gatherer = {builder_array(input->arena), err};
    if (query_feed(query, state, rule_id, input, gather, &gatherer) && query_deadline(state) != FOREVER) {
        struct message tick = {input->message->id, query_deadline(state)};
        struct input later = {&tick, input->arena, input->node, input->secret};
        query_advance(query, state, rule_id, &later, gather, &gatherer);
    }
    *rows = gatherer.has_emitted ? gatherer.rows.value : UNDEFINED;
    return !gatherer.failed;
}

bool query_run(const struct query *query, struct bytes rule_id, struct input *input, struct value *rows,
               struct error *err)
{
    if (query->statement.plan)
        return run_alone(query, rule_id, input, rows, err);
    struct run run;
    run_on(&run, query, rule_id, input, err);
    *rows = eval_statement(&run, &query->statement);
    return !run.failed || weigh_failure(&run);
}

struct value query_plan(const struct query *query, struct arena *arena)
{
    return plan_explain(&query->statement, arena);
}

struct gate query_gate(const struct query *query)
{
    const struct statement *statement = &query->statement;
    const struct expr *first = statement->where;
    if (!first || statement->plan || query->dialect->reads_streams ||
        statement->after_where != statement->lists[LEVEL_MESSAGE].outputs)
        return (struct gate){0};
    while (first->kind == EXPR_AND)
        first = first->operands;
    const struct expr *left = first->kind == EXPR_COMPARE ? first->operands : NULL;
    if (!left || left->kind != EXPR_KEY || left->next->kind != EXPR_CONSTANT)
        return (struct gate){0};
    return (struct gate){left->name, left->next->constant, first->op};
}
