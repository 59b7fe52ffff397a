/* Which relation a name reads, and the cells in which a plan keeps what it reads of an input. */
#include <assert.h>

#include "ruled/sql/bind.h"
#include "ruled/sql/parser.h"

static uint8_t all_relations(const struct plan *plan)
{
    return (uint8_t)((1U << plan->relation_count) - 1);
}

static uint8_t relation_named(const struct plan *plan, struct bytes name)
{
    for (uint32_t i = 0; i < plan->relation_count; i++)
        if (plan->relations[i].source && bytes_equal(plan->relations[i].name, name))
            return (uint8_t)(1U << i);
    return 0;
}

uint8_t stream_relations(const struct plan *plan)
{
    uint8_t streams = 0;
    for (uint32_t i = 0; i < plan->relation_count; i++)
        streams |= is_stream(&plan->relations[i]) << i;
    return streams;
}

uint8_t take_qualifier(const struct binder *binder, struct expr *name)
{
    uint8_t relation = expr_is_key_step(name->next) ? relation_named(binder->plan, name->name) : 0;
    if (relation) {
        name->name = value_bytes(name->next->constant);
        name->next = name->next->next;
    }
    return relation;
}

void bind_column(struct binder *binder, struct expr *name, uint8_t qualifier)
{
    const struct plan *plan = binder->plan;
    struct nearest nearest = {.wanted = name->name};
    name->kind = EXPR_KEY;
    name->varies = PER_MESSAGE;
    for (uint32_t i = 0; i < plan->relation_count; i++) {
        struct value columns = plan->relations[i].source->columns;
        if (qualifier && qualifier != 1U << i)
            continue;
        name->is_loose |= columns.type != VALUE_OBJECT;
        if (columns.type != VALUE_OBJECT || value_find(columns, name->name).type != VALUE_UNDEFINED)
            name->reads |= 1U << i;
        else
            EACH_MEMBER(column, columns)
                nearest_offer(&nearest, arena_copy(binder->compiler->scratch, column->key).data);
    }
    if (!name->reads)
        refuse(binder->compiler, name->place, "there is no column %.60s%s", name->name.data,
               nearest_hint(&nearest).text);
}

static bool is_same_reading(const struct expr *a, const struct expr *b)
{
    if (a->kind != b->kind)
        return false;
    if (a->kind == EXPR_PATH) {
        for (a = a->operands, b = b->operands; a && b && is_same_reading(a, b); a = a->next)
            b = b->next;
        return !a && !b;
    }
    return a->kind == EXPR_STAR || (a->kind == EXPR_COLUMN && a->column == b->column) ||
           (a->kind == EXPR_KEY && bytes_equal(a->name, b->name)) ||
           (expr_is_key_step(a) && bytes_equal(value_bytes(a->constant), value_bytes(b->constant)));
}

static uint32_t find_cell(struct binder *binder, struct relation *home, struct expr *reading)
{
    struct cell **link = &home->cells;
    while (*link && !is_same_reading((*link)->value, reading))
        link = &(*link)->next;
    if (!*link) {
        *link = ARENA_NEW(&binder->compiler->program->arena, cell);
        **link = (struct cell){reading, FIRST_CELL + home->cell_count++};
    }
    if (home->cell_count > SQL_MAX_CELLS)
        refuse(binder->compiler, reading->place, "a rule with state may read up to %d columns",
               SQL_MAX_CELLS);
    return (*link)->slot;
}

static struct expr *cell_expr(struct binder *binder, uint32_t relation, struct expr *reading)
{
    struct relation *relations = binder->plan->relations;
    struct expr *cell = expr_new(binder->compiler, EXPR_CELL, reading->place, NULL);
    cell->op = (uint8_t)relation;
    cell->slot = find_cell(binder, &relations[relations[relation].home], reading);
    return cell;
}

/* The keys that follow a name go with it, so that of a.b only b is kept. */
static struct expr *take_keys(struct compiler *compiler, struct expr *reading, struct expr *name)
{
    struct expr *last = reading;
    for (; name->next && expr_is_key_step(name->next); name->next = name->next->next)
        last = last->next = name->next;
    last->next = NULL;
    return reading->next ? expr_new(compiler, EXPR_PATH, reading->place, reading) : reading;
}

void capture(struct binder *binder, struct expr *expr, bool starts_a_path)
{
    if (!binder->statement->plan || binder->compiler->failed)
        return;
    struct expr *reading = expr_detach(binder->compiler, expr);
    if (starts_a_path)
        reading = take_keys(binder->compiler, reading, expr);

    /* Of several relations, the first that has a value gives it. */
    struct expr *first = NULL, **link = &first;
    expr->reads = expr->reads ? expr->reads : 1;
    for (uint32_t i = 0; i < binder->plan->relation_count; i++) {
        if (expr->reads & (1U << i)) {
            *link = cell_expr(binder, i, reading);
            link = &(*link)->operands;
        }
    }
    assert(first);
    expr->kind = EXPR_CELL;
    expr->op = first->op;
    expr->slot = first->slot;
    expr->operands = first->operands;
}

void bind_star(struct binder *binder, struct expr *star)
{
    const struct plan *plan = binder->plan;
    star->varies = PER_MESSAGE;
    star->is_loose = true;
    star->reads = star->name.data ? relation_named(plan, star->name) : all_relations(plan);
    if (!star->reads)
        refuse(binder->compiler, star->place, "the rule reads no stream or table %.60s", star->name.data);
    if (star->name.data || plan->relation_count == 1) {
        capture(binder, star, false);
        return;
    }
    struct expr *reading = expr_detach(binder->compiler, star), **tail = &star->operands;
    star->kind = EXPR_MERGE;
    for (uint32_t i = 0; i < plan->relation_count; i++) {
        struct expr *cell = cell_expr(binder, i, reading);
        bool wins = plan->relations[i].join == JOIN_RIGHT;
        cell->next = wins ? star->operands : NULL;
        *(wins ? &star->operands : tail) = cell;
        tail = wins ? tail : &cell->next;
    }
}
