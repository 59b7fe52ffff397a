/* Finds out whether a statement needs a plan, binds the plan's clauses, and decides when each does its work.
 */
#include "ruled/sql/bind.h"
#include "ruled/sql/functions/function.h"
#include "ruled/sql/parser.h"

struct needs {
    bool plan, groups;
};

static void survey(struct compiler *compiler, const struct expr *expr, struct needs *needs)
{
    const struct function *function = expr && expr->kind == EXPR_CALL ? find_function(compiler, expr) : NULL;
    if (function) {
        needs->groups |= function->aggregate != NULL;
        needs->plan |= function->aggregate || function->role > OF_MESSAGE;
    }
    EACH_EXPR(operand, expr ? expr->operands : NULL)
    survey(compiler, operand, needs);
}

/* A field that becomes other columns gets a name that none has, and so a slot of its own. */
static void shape_field(struct binder *binder, struct output *output, uint32_t number)
{
    struct compiler *compiler = binder->compiler;
    const struct expr *call = output->value->kind == EXPR_ANALYTIC ? output->value->operands : output->value;
    const struct function *function = call->kind == EXPR_CALL ? find_function(compiler, call) : NULL;
    if (!function || function->role < SPREADS)
        return;
    if (output->steps || (function->role == UNNESTS && binder->plan->unnested))
        refuse(compiler, call->place,
               output->steps ? "expected a plain name after AS" : "a rule has one unnest()");
    output->spreads = output->is_invisible = true;
    if (function->role != UNNESTS) {
        output->name = bytes_of(arena_printf(&compiler->program->arena, "\xff%u", number));
        return;
    }
    binder->plan->unnested = output;
    output->name = output->is_alias ? output->name : BYTES("unnest");
}

void survey_statement(struct binder *binder)
{
    struct compiler *compiler = binder->compiler;
    struct statement *statement = binder->statement;
    struct plan *plan = binder->plan;
    struct needs needs = {plan->relation_count > 1 || plan->event_time || plan->window.kind || plan->having ||
                          plan->order || plan->limit != INT64_MAX};
    uint32_t number = 0;
    for (enum level level = 0; level < LEVELS; level++) {
        for (struct output *output = statement->lists[level].outputs; output; output = output->next) {
            survey(compiler, output->value, &needs);
            shape_field(binder, output, number++);
        }
    }
    for (const struct sort_key *key = plan->order; key; key = key->next)
        survey(compiler, key->value, &needs);
    plan->is_grouped = needs.groups || plan->keys.count;
    survey(compiler, statement->where, &needs);
    survey(compiler, statement->incase, &needs);

    if (!is_stream(plan->relations))
        refuse(compiler, plan->relations->place, "FROM needs a stream; a table can only be joined");
    if (needs.plan && statement->array)
        refuse(compiler, statement->array->value->place,
               "FOREACH has no windows, state, order or limit; use SELECT with unnest()");
    if (needs.plan) {
        binder->plan = statement->plan = ARENA_NEW(&compiler->program->arena, plan);
        *binder->plan = *plan;
        binder->plan->statement = statement;
    }
}

/* The column that an expression is, and nothing more; else NULL. */
static const struct expr *column_of(const struct relation *home, const struct expr *expr)
{
    if (expr->kind == EXPR_PATH && !expr->operands->next)
        expr = expr->operands;
    for (const struct cell *cell = home->cells; expr->kind == EXPR_CELL && cell; cell = cell->next)
        if (cell->slot == expr->slot && cell->value->kind == EXPR_KEY)
            return cell->value;
    return NULL;
}

/* A lookup table is asked by one column, which is its key if possible. */
static void note_equality(struct binder *binder, struct relation *relation, const struct expr *earlier,
                          const struct expr *own)
{
    if (relation->source->kind == SOURCE_LOOKUP_TABLE) {
        const struct expr *column = column_of(&binder->plan->relations[relation->home], own);
        if (!column || (relation->lookup_column.data && !bytes_is(column->name, relation->source->key)))
            return;
        relation->lookup_column = column->name;
        relation->earlier_keys.count = relation->own_keys.count = 0;
    }
    exprs_add(binder->compiler, &relation->earlier_keys, earlier);
    exprs_add(binder->compiler, &relation->own_keys, own);
}

static void find_equalities(struct binder *binder, uint32_t index, const struct expr *on)
{
    EACH_EXPR(condition, on->kind == EXPR_AND ? on->operands : NULL)
    find_equalities(binder, index, condition);
    if (on->kind != EXPR_COMPARE || on->op != EQUAL)
        return;
    const struct expr *left = on->operands, *right = left->next;
    unsigned own = 1U << index;
    if (left->reads < own && right->reads == own)
        note_equality(binder, &binder->plan->relations[index], left, right);
    else if (right->reads < own && left->reads == own)
        note_equality(binder, &binder->plan->relations[index], right, left);
}

static void bind_join(struct binder *binder, uint32_t index)
{
    struct compiler *compiler = binder->compiler;
    struct relation *relation = &binder->plan->relations[index];
    bind_expr(binder, relation->on);
    if (relation->on && !compiler->failed)
        find_equalities(binder, index, relation->on);
    binder->plan->is_stateful |= relation->source->kind == SOURCE_SCAN_TABLE;
    if (is_stream(relation) && binder->plan->window.kind == NO_WINDOW)
        refuse(compiler, relation->place,
               "streams join in a window, such as GROUP BY TUMBLINGWINDOW(ss, 10)");
    if (relation->source->kind != SOURCE_LOOKUP_TABLE)
        return;
    if (relation->join != JOIN_INNER && relation->join != JOIN_LEFT)
        refuse(compiler, relation->place, "a lookup table takes an INNER or LEFT JOIN");
    if (!relation->lookup_column.data)
        refuse(compiler, relation->place,
               "a lookup table needs an equality in ON, such as stream.id = %.60s.id", relation->name.data);
}

static void bind_each(struct binder *binder, struct exprs exprs)
{
    for (uint32_t i = 0; i < exprs.count; i++)
        bind_expr(binder, (struct expr *)exprs.items[i]);
}

static void schedule(struct plan *plan)
{
    const struct expr *where = plan->statement->where;
    enum window_kind kind = plan->window.kind;
    bool is_alone = plan->relation_count == 1;
    plan->is_stateful |= kind != NO_WINDOW || plan->event_time;
    plan->where_is_early = is_alone && !(where && where->needs_window);
    plan->where_filters = plan->where_is_early && !plan->event_time && kind != SLIDING && kind != COUNTING;
    plan->folds = plan->where_is_early && plan->is_grouped && kind != NO_WINDOW;
    plan->emits_empty = (kind == TUMBLING || kind == HOPPING) && is_alone && !plan->keys.count &&
                        (!where || plan->where_filters) && (plan->is_grouped || plan->relations->source);
}

void bind_plan(struct binder *binder)
{
    struct plan *plan = binder->plan;
    struct window *window = &plan->window;
    bind_expr(binder, plan->having);
    for (struct sort_key *key = plan->order; key; key = key->next)
        bind_expr(binder, key->value);

    binder->sees_window = false;
    bind_each(binder, plan->keys);
    bind_each(binder, window->partition);
    bind_expr(binder, window->filter);
    bind_expr(binder, window->opens);
    bind_expr(binder, window->closes);
    for (uint32_t i = 1; i < plan->relation_count; i++)
        bind_join(binder, i);
    if (window->kind == COUNTING && plan->event_time)
        refuse(binder->compiler, window->place, "COUNTWINDOW counts arrivals, so it takes no event time");
    schedule(plan);
}
