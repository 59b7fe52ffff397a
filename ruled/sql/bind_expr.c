#include "ruled/sql/bind.h"
#include "ruled/sql/columns.h"
#include "ruled/sql/eval.h"
#include "ruled/sql/functions/function.h"
#include "ruled/sql/parser.h"

/* The alias a.b is meant by a, a.b and a.b.c, but not by a.x. */
static bool steps_overlap(const struct expr *a, const struct expr *b)
{
    for (; a && b && expr_is_key_step(a) && expr_is_key_step(b); a = a->next, b = b->next)
        if (!bytes_equal(value_bytes(a->constant), value_bytes(b->constant)))
            return false;
    return true;
}

static const struct output *find_alias(const struct binder *binder, enum level level, struct bytes name,
                                       const struct expr *steps)
{
    const struct output *found = NULL;
    for (const struct output *each = binder->visible[level].first; each != binder->visible[level].end;
         each = each->next)
        if (each->is_alias && bytes_equal(each->name, name) && steps_overlap(each->steps, steps))
            found = each;
    return found;
}

static void note_read(struct binder *binder, const struct output *alias)
{
    const struct output *later = binder->last_read;
    while (later && later != alias)
        later = later->next;
    if (later || !binder->last_read)
        binder->last_read = alias;
}

/* How `payload` is read depends on what is done with it. */
static const struct column *payload_column(const struct dialect_choices *dialect, const struct expr *name,
                                           const struct expr *steps)
{
    if (steps)
        return dialect->names_read_the_payload && expr_is_key_step(steps) ? &payload_as_object
                                                                          : &payload_as_json;
    bool wants_bytes = (name->accepts & TYPE(STRING)) && !(name->accepts & (TYPE(INT) | TYPE(OBJECT)));
    return dialect->names_read_the_payload && !wants_bytes ? &payload_as_json_or_bytes
                                                           : column_find(name->name);
}

static void bind_to_message(struct binder *binder, struct expr *name, const struct expr *steps)
{
    const struct dialect_choices *dialect = binder->compiler->dialect;
    const struct column *column = column_find(name->name);
    name->varies = PER_MESSAGE;
    if (dialect->reads_streams || (dialect->names_read_the_payload && !(column && column->is_reserved))) {
        name->kind = EXPR_KEY;
        return;
    }
    if (bytes_is(name->name, "payload"))
        column = payload_column(dialect, name, steps);
    name->kind = EXPR_COLUMN;
    name->column = column ? column : column_of_events(&binder->compiler->program->arena, name->name);
}

static void bind_name(struct binder *binder, struct expr *name, const struct expr *steps)
{
    enum level level = find_alias(binder, LEVEL_ITEM, name->name, steps) ? LEVEL_ITEM : LEVEL_MESSAGE;
    const struct output *alias = find_alias(binder, level, name->name, steps);
    bind_to_message(binder, name, steps);
    if (!alias)
        return;
    if (name->kind == EXPR_COLUMN) {
        name->operands = expr_new(binder->compiler, EXPR_COLUMN, name->place, NULL);
        name->operands->column = name->column;
    }
    const struct output *array = binder->statement->array;
    name->kind = EXPR_ALIAS;
    name->level = level;
    name->slot = alias->slot;
    name->varies = level == LEVEL_ITEM || (array && alias->slot == array->slot) ? PER_ITEM : PER_MESSAGE;
    if (level == LEVEL_MESSAGE)
        note_read(binder, alias);
}

/* A constant that fails is left to fail the messages that reach it, and a large one to be made each time. */
static void fold(struct binder *binder, struct expr *expr)
{
    struct compiler *compiler = binder->compiler;
    struct error ignored;
    struct run run = run_start(compiler->dialect, compiler->scratch, &ignored);
    run.work_left = binder->folding_work;
    struct value value = admit(&run, eval(&run, expr));
    binder->folding_work = run.work_left;
    if (run.failed) {
        expr->varies = PER_MESSAGE;
        return;
    }
    expr->kind = EXPR_CONSTANT;
    expr->operands = NULL;
    expr->constant = value_copy(&compiler->program->arena, value);
}

static bool is_slice(const struct expr *expr)
{
    return expr->kind == EXPR_SLICE || expr->kind == EXPR_CUT;
}

/* Spares a loop from searching the payload, or calling a function, anew for each item. */
static void hoist(struct binder *binder, struct expr *expr)
{
    if (!binder->in_loop || expr->varies != PER_MESSAGE || is_slice(expr))
        return;
    struct expr *inner = ARENA_NEW(&binder->compiler->program->arena, expr);
    *inner = *expr;
    inner->next = NULL;
    expr->kind = EXPR_ONCE;
    expr->operands = inner;
    expr->slot = binder->statement->once_count++;
}

static void bind_tree(struct binder *binder, struct expr *expr);

static void bind_operands(struct binder *binder, struct expr *expr)
{
    if (expr->kind == EXPR_LIKE || expr->kind == EXPR_MATCH)
        expr->operands->accepts = TYPE(STRING);
    EACH_EXPR(operand, expr->operands)
    {
        if (expr->kind == EXPR_PATH && operand == expr->operands && operand->kind == EXPR_NAME)
            bind_name(binder, operand, operand->next);
        else
            bind_tree(binder, operand);
        expr->varies = MAX(expr->varies, operand->varies);
    }
}

static void bind_tree(struct binder *binder, struct expr *expr)
{
    if (binder->in_loop)
        binder->statement->work_per_item += WORK_PER_VALUE;
    if (expr->kind == EXPR_NAME) {
        bind_name(binder, expr, NULL);
        return;
    }
    if (expr->kind == EXPR_CALL)
        bind_signature(binder->compiler, expr);
    bind_operands(binder, expr);
    if (binder->compiler->failed)
        return;
    if (expr->kind == EXPR_CALL)
        bind_preparation(binder->compiler, expr);

    if (expr->varies == NEVER && expr->kind != EXPR_CONSTANT && !is_slice(expr))
        fold(binder, expr);
    if (expr->varies == PER_ITEM)
        EACH_EXPR(operand, expr->operands)
    hoist(binder, operand);
}

void bind_expr(struct binder *binder, struct expr *expr)
{
    if (!expr)
        return;
    bind_tree(binder, expr);
    hoist(binder, expr);
}
