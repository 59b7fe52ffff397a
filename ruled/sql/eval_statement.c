#include "ruled/sql/columns.h"
#include "ruled/sql/eval.h"
#include "ruled/sql/paths.h"

static void begin_row(struct run *run, const struct projection *list, enum level level)
{
    struct member *row = arena_alloc(run->arena, list->slot_count * sizeof(*row));
    for (const struct output *output = list->outputs; output; output = output->next)
        row[output->slot] = (struct member){output->name, UNDEFINED};
    run->rows[level] = row;
}

static struct value put_at(struct run *run, struct value into, const struct expr *steps, struct value value,
                           int depth)
{
    if (!steps)
        return value;
    if (depth > VALUE_MAX_DEPTH)
        return fail(run, "an alias nests more than %d levels deep", VALUE_MAX_DEPTH);
    into = path_open(run, into);
    struct value inner = put_at(run, path_step(run, into, steps->constant), steps->next, value, depth + 1);
    return path_put(run, into, steps->constant, inner);
}

static struct value nest(struct run *run, const struct output *output, struct value into, struct value value)
{
    if (output->extends_star)
        into = value_find(star_read(run), output->name);
    run->at = output->steps;
    return admit(run, put_at(run, into, output->steps, value, 0));
}

static void fill_row(struct run *run, enum level level, const struct output *first, const struct output *end)
{
    for (const struct output *output = first; output != end; output = output->next) {
        struct value value = eval(run, output->value), *slot = &run->rows[level][output->slot].value;
        *slot = output->steps ? nest(run, output, *slot, value) : value;
    }
}

/* A named field wins over the key of that name in the star. */
static struct value add_star(struct run *run, const struct projection *list, struct value named)
{
    struct value star = star_read(run);
    if (named.len == 0 || !spend(run, (uint64_t)named.len * star.len))
        return star;
    struct member *members = arena_alloc(run->arena, (named.len + (size_t)star.len) * sizeof(*members));
    struct member *end = mempcpy(members, named.members, list->star_slot * sizeof(*members));
    EACH_MEMBER(member, star)
        if (!path_member(named, member->key))
            *end++ = *member;
    end = mempcpy(end, named.members + list->star_slot, (named.len - list->star_slot) * sizeof(*members));
    return value_object(members, (size_t)(end - members));
}

static struct value end_row(struct run *run, const struct projection *list, enum level level)
{
    struct value row = value_object(run->rows[level], list->slot_count);
    run->at = NULL;
    if (list->has_star)
        row = add_star(run, list, row);
    bool is_the_input = level == LEVEL_MESSAGE && list->slot_count == 0;
    return is_the_input ? row : admit(run, row);
}

static bool holds(struct run *run, const struct expr *condition)
{
    return !condition || value_is_true(eval(run, condition));
}

static struct value loop(struct run *run, const struct statement *statement)
{
    const struct projection *list = &statement->lists[LEVEL_ITEM];
    struct value *current = &run->rows[LEVEL_MESSAGE][statement->array->slot].value;
    struct builder rows = builder_array(run->arena);
    run->once = arena_zalloc(run->arena, statement->once_count * sizeof(struct once));
    EACH_ITEM(item, *current) {
        *current = *item;
        if (!spend(run, statement->work_per_item))
            break;
        if (!holds(run, statement->incase))
            continue;
        begin_row(run, list, LEVEL_ITEM);
        fill_row(run, LEVEL_ITEM, list->outputs, NULL);
        builder_add(&rows, end_row(run, list, LEVEL_ITEM));
        if (rows.value.len > SQL_MAX_ROWS)
            return fail(run, "FOREACH may make up to %d rows of one message", SQL_MAX_ROWS);
    }
    return rows.value;
}

struct value eval_statement(struct run *run, const struct statement *statement)
{
    const struct projection *list = &statement->lists[LEVEL_MESSAGE];
    bool where_is_first = statement->after_where == list->outputs;
    if (where_is_first && !holds(run, statement->where))
        return UNDEFINED;
    begin_row(run, list, LEVEL_MESSAGE);
    fill_row(run, LEVEL_MESSAGE, list->outputs, statement->after_where);
    if (!where_is_first && !holds(run, statement->where))
        return UNDEFINED;
    fill_row(run, LEVEL_MESSAGE, statement->after_where, NULL);
    if (statement->array)
        return loop(run, statement);

    struct value *row = arena_alloc(run->arena, sizeof(*row));
    *row = end_row(run, list, LEVEL_MESSAGE);
    return value_array(row, 1);
}
