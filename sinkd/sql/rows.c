#include "sinkd/sql/rows.h"

#include <math.h>

#include "common/json.h"
#include "proto/sql/names.h"

/* Of one batch's texts, since a template can make far more than the rows hold. */
enum { MOST_BYTES = 64 * MIB };

struct gatherer {
    const struct sql_action *action;
    struct sql_rows *rows;
    struct arena *arena;
    struct buffer text;
    VECTOR(struct bytes) columns; /* of the row in hand */
};

static void gatherer_release(struct gatherer *gatherer)
{
    buffer_release(&gatherer->text);
    free(gatherer->columns.items);
}

struct value sql_bindable(struct arena *arena, struct value value)
{
    if (value.type == VALUE_STRING)
        return value_string(arena_copy(arena, value_bytes(value)));
    if (value.type == VALUE_ARRAY || value.type == VALUE_OBJECT)
        return value_string(json_text(arena, value));
    return value.type == VALUE_UNDEFINED || (value.type == VALUE_FLOAT && !isfinite(value.real)) ? NULL_VALUE
                                                                                                 : value;
}

struct value sql_as_key(const struct sql_dialect *dialect, struct arena *arena, struct value value)
{
    if (value.type == VALUE_STRING || !value_is_set(value) || !dialect->compares_loosely)
        return value;
    SCOPED(buffer) text = {0};
    json_write(&text, value.type == VALUE_BOOL ? value_int(value.boolean) : value, JSON_WHOLE_FLOATS_BARE);
    return value_string(arena_copy(arena, buffer_bytes(&text)));
}

static void add_value(struct gatherer *gatherer, struct value value)
{
    VECTOR_ADD(&gatherer->rows->values, sql_bindable(gatherer->arena, value));
}

static void add_column(struct gatherer *gatherer, struct bytes name, struct value value)
{
    VECTOR_ADD(&gatherer->columns, name);
    add_value(gatherer, value);
}

static bool is_named(struct bytes name, const char *setting)
{
    return setting && bytes_is(name, setting);
}

static bool is_excluded(const struct sql_parameters *parameters, struct bytes name)
{
    for (size_t i = 0; i < parameters->excluded_columns.count; i++)
        if (bytes_is(name, parameters->excluded_columns.items[i]))
            return true;
    return is_named(name, parameters->rowkind_field);
}

static bool read_verb(const struct sql_parameters *parameters, struct value row, enum sql_verb *verb,
                      struct error *err)
{
    static const char *const verbs[] = {"insert", "update", "upsert", "delete"};
    struct value given = parameters->rowkind_field ? value_get(row, parameters->rowkind_field) : UNDEFINED;
    for (*verb = VERB_INSERT; *verb <= VERB_DELETE; ++*verb)
        if (!value_is_set(given) || bytes_is(value_bytes(given), verbs[*verb]))
            return *verb == VERB_INSERT || value_is_set(value_get(row, parameters->key_field)) ||
                   error_set(err, ERR_INVALID, "the row has no %s to %s by", parameters->key_field,
                             verbs[*verb]);
    return error_set(err, ERR_INVALID, "%s is not insert, update, upsert or delete",
                     parameters->rowkind_field);
}

static bool add_columns(struct gatherer *gatherer, struct value row, enum sql_verb *verb, struct error *err)
{
    const struct sql_parameters *parameters = gatherer->action->parameters;
    if (row.type != VALUE_OBJECT)
        return error_set(err, ERR_INVALID, "a row for a table is an object, not %s", value_type_name(row));
    if (!read_verb(parameters, row, verb, err))
        return false;
    const char *key = *verb == VERB_INSERT ? NULL : parameters->key_field;
    for (size_t i = 0; *verb != VERB_DELETE && i < parameters->columns.count; i++) {
        struct bytes name = bytes_of(parameters->columns.items[i]);
        if (!is_named(name, key))
            add_column(gatherer, name, value_find(row, name));
    }
    EACH_MEMBER(field, *verb == VERB_DELETE || parameters->columns.count ? UNDEFINED : row)
        if (!is_named(field->key, key) && !is_excluded(parameters, field->key))
            add_column(gatherer, field->key, field->value);
    if (key)
        add_column(gatherer, bytes_of(key),
                   sql_as_key(gatherer->action->dialect, gatherer->arena, value_get(row, key)));
    return (gatherer->columns.count && gatherer->columns.count <= SQL_MOST_VALUES) ||
           error_set(err, ERR_INVALID, "a row for a table has 1 to %d fields, not %u", SQL_MOST_VALUES,
                     gatherer->columns.count);
}

static bool continues(const struct gatherer *gatherer, const struct sql_run *run, enum sql_verb verb)
{
    bool is_same = run->verb == verb && run->width == gatherer->columns.count;
    for (size_t i = 0; is_same && i < run->width; i++)
        is_same = bytes_equal(run->columns[i], gatherer->columns.items[i]);
    return is_same;
}

static bool start_run(struct gatherer *gatherer, enum sql_verb verb, size_t first_value, struct error *err)
{
    size_t width = gatherer->columns.count;
    struct bytes *columns = arena_alloc(gatherer->arena, width * sizeof(*columns));
    for (size_t i = 0; i < width; i++) {
        columns[i] = arena_copy(gatherer->arena, gatherer->columns.items[i]);
        if (!sql_check_name(columns[i], err))
            return error_prefix(err, "a field cannot be a column");
    }
    VECTOR_ADD(&gatherer->rows->runs, (struct sql_run){1, first_value, verb, columns, width});
    return true;
}

static bool add_row(struct gatherer *gatherer, const struct scope *scope, struct error *err)
{
    const struct sql_action *action = gatherer->action;
    struct sql_rows *rows = gatherer->rows;
    size_t first_value = rows->values.count;
    enum sql_verb verb = VERB_INSERT;
    gatherer->columns.count = 0;
    if (action->table.len && !add_columns(gatherer, scope->row, &verb, err))
        return false;
    for (size_t i = 0; i < action->template.statement.width; i++)
        add_value(gatherer, sql_slot_value(&action->template.slots[i], *scope, &gatherer->text));

    struct sql_run *last = rows->runs.count ? &rows->runs.items[rows->runs.count - 1] : NULL;
    if (!last || !continues(gatherer, last, verb))
        return start_run(gatherer, verb, first_value, err);
    last->rows++;
    return true;
}

void sql_rows_gather(struct sql_rows *rows, struct arena *arena, struct batch *batch)
{
    SCOPED(gatherer) gatherer = {batch->action, rows, arena};
    for (size_t i = 0; i < batch->count; i++) {
        uint32_t values_before = rows->values.count;
        struct error err;
        if (!add_row(&gatherer, batch_scope(batch, i), &err)) {
            rows->values.count = values_before;
            batch_mark(batch, i, VERDICT_REJECTED, err.message);
        }
        if (arena->size + rows->values.count * sizeof(struct value) > MOST_BYTES)
            batch_limit(batch, i + 1);
    }
}

void sql_rows_release(struct sql_rows *rows)
{
    free(rows->runs.items);
    free(rows->values.items);
}
