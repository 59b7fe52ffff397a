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

/* In `avg(t) AS t ... WHERE t > 0`, and wherever single rows are read, t is the column. */
static bool can_be_meant(const struct binder *binder, const struct output *field)
{
    bool is_too_late = !binder->sees_window || (binder->in_where && field->hides_column);
    return field->is_alias && !(field->value->needs_window && is_too_late);
}

static const struct output *find_alias(const struct binder *binder, enum level level, struct bytes name,
                                       const struct expr *steps)
{
    const struct output *found = NULL;
    for (const struct output *each = binder->visible[level].first; each != binder->visible[level].end;
         each = each->next)
        if (bytes_equal(each->name, name) && can_be_meant(binder, each) && steps_overlap(each->steps, steps))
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
    if (dialect->names_read_the_payload && !(column && column->is_reserved)) {
        name->kind = EXPR_KEY;
        return;
    }
    if (bytes_is(name->name, "payload"))
        column = payload_column(dialect, name, steps);
    name->kind = EXPR_COLUMN;
    name->column = column ? column : column_of_events(&binder->compiler->program->arena, name->name);
}

static void inherit(struct expr *expr, const struct expr *operand)
{
    expr->varies = MAX(expr->varies, operand->varies);
    expr->height = MAX(expr->height, operand->height + 1);
    expr->reads |= operand->reads;
    expr->is_loose |= operand->is_loose;
    expr->needs_window |= operand->needs_window;
    expr->has_aggregate |= operand->has_aggregate;
}

static void bind_to_input(struct binder *binder, struct expr *name, const struct expr *steps,
                          uint8_t qualifier)
{
    if (binder->compiler->dialect->reads_streams)
        bind_column(binder, name, qualifier);
    else
        bind_to_message(binder, name, steps);
}

static void bind_to_field(struct binder *binder, struct expr *name, const struct output *field)
{
    if (field->steps || field->spreads)
        refuse(binder->compiler, name->place, "%.60s cannot be read before the row is complete",
               name->name.data);
    name->kind = EXPR_FIELD;
    name->operands = field->value;
    name->slot = field->slot;
    name->varies = PER_MESSAGE;
    inherit(name, field->value);
    if (name->height > SQL_MAX_NESTING)
        refuse(binder->compiler, name->place, "the aliases nest more than %d levels deep", SQL_MAX_NESTING);
}

static void bind_to_alias(struct binder *binder, struct expr *name, enum level level,
                          const struct output *alias)
{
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
    name->is_loose = alias->value->is_loose;
}

static void bind_name(struct binder *binder, struct expr *name, bool starts_a_path)
{
    uint8_t qualifier = starts_a_path ? take_qualifier(binder, name) : 0;
    const struct expr *steps = starts_a_path ? name->next : NULL;
    enum level level = find_alias(binder, LEVEL_ITEM, name->name, steps) ? LEVEL_ITEM : LEVEL_MESSAGE;
    const struct output *alias = qualifier ? NULL : find_alias(binder, level, name->name, steps);
    if (!alias) {
        bind_to_input(binder, name, steps, qualifier);
        capture(binder, name, starts_a_path);
    } else if (binder->statement->plan) {
        bind_to_field(binder, name, alias);
    } else {
        bind_to_message(binder, name, steps);
        name->kind = binder->compiler->dialect->reads_streams ? EXPR_KEY : name->kind;
        bind_to_alias(binder, name, level, alias);
    }
}

/* A constant that fails is left to fail the messages that reach it, and a large one to be made each time. */
static void fold(struct binder *binder, struct expr *expr)
{
    struct compiler *compiler = binder->compiler;
    struct error ignored;
    struct run run;
    run_start(&run, compiler->dialect, compiler->scratch, &ignored);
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
    expr->operands = expr_detach(binder->compiler, expr);
    expr->kind = EXPR_ONCE;
    expr->slot = binder->statement->once_count++;
}

static void bind_tree(struct binder *binder, struct expr *expr);

static void bind_operands(struct binder *binder, struct expr *expr, struct expr *first)
{
    if (expr->kind == EXPR_LIKE || expr->kind == EXPR_MATCH)
        first->accepts = TYPE(STRING);
    EACH_EXPR(operand, first)
    {
        if (expr->kind == EXPR_PATH && operand == first && operand->kind == EXPR_NAME)
            bind_name(binder, operand, true);
        else
            bind_tree(binder, operand);
        inherit(expr, operand);
    }
}

static void bind_single_rows(struct binder *binder, struct expr *expr, struct expr *first)
{
    bool saw_window = binder->sees_window;
    binder->sees_window = false;
    bind_operands(binder, expr, first);
    binder->sees_window = saw_window;
}

static void bind_call(struct binder *binder, struct expr *call, bool has_over)
{
    bind_signature(binder->compiler, call);
    if (binder->compiler->failed)
        return;
    arrange_arguments(binder, call);
    (reads_single_rows(call->function) ? bind_single_rows : bind_operands)(binder, call, call->operands);
    if (binder->compiler->failed)
        return;
    call->is_loose &= !call->function->is_whole;
    bind_preparation(binder->compiler, call);
    bind_role(binder, call, has_over);
}

static void bind_over(struct binder *binder, struct expr *over)
{
    struct expr *call = over->operands;
    const struct function *function = find_function(binder->compiler, call);
    if (function && function->role != ANALYTIC && function->role != SPREADS_CHANGES)
        refuse(binder->compiler, over->place, "%s() takes no OVER clause", function->name);
    bind_call(binder, call, true);
    bind_single_rows(binder, over, call->next);
    over->is_loose = false;
    inherit(over, call);
    if (!binder->compiler->failed)
        bind_analytic(binder, over);
}

static void bind_tree(struct binder *binder, struct expr *expr)
{
    if (binder->in_loop)
        binder->statement->work_per_item += WORK_PER_VALUE;
    if (expr->kind == EXPR_NAME)
        bind_name(binder, expr, false);
    else if (expr->kind == EXPR_STAR)
        bind_star(binder, expr);
    else if (expr->kind == EXPR_CALL)
        bind_call(binder, expr, false);
    else if (expr->kind == EXPR_ANALYTIC)
        bind_over(binder, expr);
    else
        bind_operands(binder, expr, expr->operands);
    if (binder->compiler->failed)
        return;

    if (expr->kind == EXPR_ARITHMETIC && expr->op == DIVIDE && binder->compiler->dialect->divides_whole &&
        !expr->is_loose)
        expr->op = DIVIDE_WHOLE;
    if (expr->varies == NEVER && expr->kind != EXPR_CONSTANT && !is_slice(expr))
        fold(binder, expr);
    if (expr->varies == PER_ITEM && expr->kind != EXPR_ALIAS)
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
