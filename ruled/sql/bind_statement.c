#include "ruled/sql/bind.h"
#include "ruled/sql/columns.h"
#include "ruled/sql/parser.h"

enum { FOLDING_WORK = 1 * MIB };

static void assign_slots(struct projection *list)
{
    bool after_star = false;
    for (struct output *output = list->outputs; output; output = output->next) {
        const struct output *first = list->outputs;
        while (!bytes_equal(first->name, output->name))
            first = first->next;
        after_star |= output == list->after_star;
        output->slot = first == output ? list->slot_count++ : first->slot;
        output->extends_star = list->has_star && first == output && output->steps;
        if (!after_star)
            list->star_slot = list->slot_count;
    }
}

/* Each field sees those before it. Afterwards all are visible. */
static void bind_projection(struct binder *binder, enum level level)
{
    struct projection *list = &binder->statement->lists[level];
    assign_slots(list);
    binder->visible[level].first = list->outputs;
    for (struct output *output = list->outputs; output; output = output->next) {
        binder->visible[level].end = output;
        bind_expr(binder, output->value);
    }
    binder->visible[level].end = NULL;
}

/* Whether it can fail, given that an earlier field has, or has not, shown the payload to be JSON. */
static bool can_fail(const struct expr *expr, bool *is_json)
{
    if (expr->kind == EXPR_COLUMN && expr->column == &payload_as_json) {
        bool was_known = *is_json;
        *is_json = true;
        return !was_known;
    }
    bool fails = expr->kind != EXPR_CONSTANT && expr->kind != EXPR_COLUMN && expr->kind != EXPR_PATH;
    EACH_EXPR(operand, expr->operands)
    fails |= can_fail(operand, is_json);
    return fails;
}

/* WHERE runs as soon as the fields that it reads are there, since most messages get no further. */
static void place_where(const struct binder *binder)
{
    struct statement *statement = binder->statement;
    bool is_json = false, errors_count = binder->compiler->dialect->fields_fail_before_where;
    statement->after_where = statement->lists[LEVEL_MESSAGE].outputs;
    for (const struct output *output = statement->after_where; output; output = output->next)
        if (output == binder->last_read || (errors_count && can_fail(output->value, &is_json)))
            statement->after_where = output->next;
}

/* Puts a name that FOREACH defines at the front of DO. */
static void pass_to_rows(struct compiler *compiler, struct projection *rows, const struct output *defined)
{
    struct output *output = ARENA_NEW(&compiler->program->arena, output);
    *output = (struct output){.name = defined->name, .next = rows->outputs};
    output->value = expr_new(compiler, EXPR_NAME, defined->value->place, NULL);
    output->value->name = defined->name;
    if (rows->after_star == rows->outputs)
        rows->after_star = output;
    rows->outputs = output;
}

/* Without DO, a row is the item, with the columns where those are what * means. * includes FOREACH's names.
 */
static void complete_rows(struct compiler *compiler, struct statement *statement)
{
    struct projection *rows = &statement->lists[LEVEL_ITEM];
    bool has_do = statement->has_do = rows->outputs || rows->has_star;
    rows->has_star |= !has_do && !compiler->dialect->names_read_the_payload;
    for (const struct output *each = statement->lists[LEVEL_MESSAGE].outputs; each; each = each->next)
        if (rows->has_star ? each->is_alias : !has_do && each == statement->array)
            pass_to_rows(compiler, rows, each);
}

static bool mentions(const struct expr *expr, struct bytes name)
{
    bool found = expr->kind == EXPR_NAME && bytes_equal(expr->name, name);
    EACH_EXPR(operand, expr->operands)
    found = found || mentions(operand, name);
    return found;
}

static void move_where_into_loop(struct compiler *compiler, struct statement *statement)
{
    struct expr *where = TAKE(statement->where);
    where->next = statement->incase;
    statement->incase = expr_new(compiler, EXPR_AND, where->place, where);
}

void bind_statement(struct compiler *compiler, struct statement *statement)
{
    struct binder binder = {.compiler = compiler, .statement = statement, .folding_work = FOLDING_WORK};
    if (statement->array && statement->where && compiler->dialect->where_sees_each_item &&
        mentions(statement->where, statement->array->name))
        move_where_into_loop(compiler, statement);

    bind_projection(&binder, LEVEL_MESSAGE);
    binder.last_read = NULL;
    bind_expr(&binder, statement->where);
    place_where(&binder);
    if (!statement->array)
        return;

    complete_rows(compiler, statement);
    binder.in_loop = true;
    bind_expr(&binder, statement->incase);
    bind_projection(&binder, LEVEL_ITEM);
}
