#include "ruled/sql/bind.h"
#include "ruled/sql/columns.h"
#include "ruled/sql/parser.h"

static void assign_slots(struct projection *list)
{
    bool after_star = false;
    for (struct output *output = list->outputs; output; output = output->next) {
        const struct output *first = list->outputs;
        while (!bytes_equal(first->name, output->name))
            first = first->next;
        after_star |= output == list->after_star;
        output->slot = first == output ? list->slot_count++ : first->slot;
        output->extends_star = list->star && first == output && output->steps;
        if (!after_star)
            list->star_slot = list->slot_count;
    }
}

static bool mentions(const struct expr *expr, struct bytes name)
{
    bool found = expr->kind == EXPR_NAME && bytes_equal(expr->name, name);
    EACH_EXPR(operand, expr->operands)
    found = found || mentions(operand, name);
    return found;
}

/* The fields of a list, while they are put in an order in which each follows the aliases that it reads. */
struct sorter {
    struct output **fields, **tail;
    bool *is_taken;
    uint32_t count;
};

static void place_field(struct sorter *sorter, uint32_t index)
{
    struct output *field = sorter->fields[index];
    sorter->is_taken[index] = true;
    for (uint32_t i = 0; i < sorter->count; i++) {
        const struct output *other = sorter->fields[i];
        if (!sorter->is_taken[i] && other->is_alias && !other->hides_column &&
            mentions(field->value, other->name))
            place_field(sorter, i);
    }
    *sorter->tail = field;
    sorter->tail = &field->next;
    field->next = NULL;
}

static void put_aliases_first(struct compiler *compiler, struct projection *list)
{
    struct sorter sorter = {arena_alloc(compiler->scratch, list->slot_count * sizeof(void *)), &list->outputs,
                            arena_zalloc(compiler->scratch, list->slot_count * sizeof(bool))};
    for (struct output *output = list->outputs; output; output = output->next) {
        if (output->slot < sorter.count) {
            refuse(compiler, output->value->place, "two fields are named %.60s; rename one with AS",
                   output->name.data);
            return;
        }
        sorter.fields[sorter.count++] = output;
    }
    for (uint32_t i = 0; i < sorter.count; i++)
        if (!sorter.is_taken[i])
            place_field(&sorter, i);
}

/* Each field sees those before it. Afterwards all are visible. */
static void bind_projection(struct binder *binder, enum level level)
{
    struct projection *list = &binder->statement->lists[level];
    assign_slots(list);
    list->omits_missing = binder->compiler->dialect->omits_missing && !binder->compiler->options->keep_nulls;
    list->may_hide = list->omits_missing || list->excepted;
    for (struct output *output = list->outputs; output; output = output->next) {
        output->hides_column = mentions(output->value, output->name);
        list->may_hide |= output->is_invisible;
    }
    if (binder->compiler->dialect->aliases_reach_back)
        put_aliases_first(binder->compiler, list);
    bind_expr(binder, list->star);
    binder->visible[level].first = list->outputs;
    for (struct output *output = list->outputs; output; output = output->next) {
        binder->visible[level].end = output;
        binder->whole_field = output->value->kind == EXPR_ANALYTIC ? output->value->operands : output->value;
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
    bool has_do = statement->has_do = rows->outputs || rows->star;
    if (!has_do && !compiler->dialect->names_read_the_payload)
        rows->star = expr_new(compiler, EXPR_STAR, statement->array->value->place, NULL);
    for (const struct output *each = statement->lists[LEVEL_MESSAGE].outputs; each; each = each->next)
        if (rows->star ? each->is_alias : !has_do && each == statement->array)
            pass_to_rows(compiler, rows, each);
}

static void move_where_into_loop(struct compiler *compiler, struct statement *statement)
{
    struct expr *where = TAKE(statement->where);
    where->next = statement->incase;
    statement->incase = expr_new(compiler, EXPR_AND, where->place, where);
}

void bind_statement(struct compiler *compiler, struct statement *statement, struct plan *plan)
{
    struct binder binder = {compiler, statement, plan, .sees_window = true, .folding_work = SQL_MAX_FOLDING};
    survey_statement(&binder);
    if (compiler->failed)
        return;
    if (statement->array && statement->where && compiler->dialect->where_sees_each_item &&
        mentions(statement->where, statement->array->name))
        move_where_into_loop(compiler, statement);

    bind_projection(&binder, LEVEL_MESSAGE);
    binder.last_read = NULL;
    binder.in_where = true;
    bind_expr(&binder, statement->where);
    binder.in_where = false;
    if (statement->plan)
        bind_plan(&binder);
    else
        place_where(&binder);
    if (!statement->array)
        return;

    complete_rows(compiler, statement);
    binder.in_loop = true;
    bind_expr(&binder, statement->incase);
    bind_projection(&binder, LEVEL_ITEM);
}
