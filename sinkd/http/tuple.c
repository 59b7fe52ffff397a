#include "sinkd/http/tuple.h"

#include <math.h>

#include "common/json.h"

struct value slot_value(const struct sql_slot *slot, const struct scope *scope)
{
    struct value value = template_value(slot->template, scope);
    if (!value_is_set(value) || (value.type == VALUE_FLOAT && !isfinite(value.real)))
        return NULL_VALUE;
    return slot->is_text && value.type != VALUE_STRING ? value_string(json_text(scope->arena, value)) : value;
}

static void add_string(struct buffer *out, struct bytes text)
{
    char *room = buffer_room(out, 2 * text.len + 2), *next = room;
    *next++ = '\'';
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == '\'' || text.data[i] == '\\')
            *next++ = '\\';
        *next++ = text.data[i];
    }
    *next++ = '\'';
    out->len += (size_t)(next - room);
}

static void add_literal(struct buffer *out, struct value value, struct arena *arena, bool has_arrays)
{
    if (value.type == VALUE_ARRAY && has_arrays) {
        buffer_add_char(out, '[');
        EACH_ITEM(item, value) {
            buffer_add(out, item == value.items ? BYTES("") : BYTES(","));
            add_literal(out, *item, arena, true);
        }
        buffer_add_char(out, ']');
    } else if (value.type >= VALUE_STRING) {
        add_string(out, value.type == VALUE_STRING ? value_bytes(value) : json_text(arena, value));
    } else if (!value_is_set(value)) {
        buffer_add(out, BYTES("NULL"));
    } else {
        if (out->len && out->data[out->len - 1] == '-') /* with a sign it would start a comment */
            buffer_add_char(out, ' ');
        json_write(out, value.type == VALUE_BOOL ? value_int(value.boolean) : value, JSON_WHOLE_FLOATS_BARE);
    }
}

struct value *tuple_values(const struct sql_template *sql, const struct scope *scope)
{
    struct value *values = arena_alloc(scope->arena, sql->statement.width * sizeof(*values));
    for (size_t i = 0; i < sql->statement.width; i++)
        values[i] = slot_value(&sql->slots[i], scope);
    return values;
}

void tuple_add(struct buffer *out, const struct sql_template *sql, const struct value *values,
               struct arena *arena, bool has_arrays)
{
    struct bytes rest = sql->statement.tuple;
    for (size_t i = 0; i < sql->statement.width; i++) {
        buffer_add(out, bytes_cut(&rest, '\0'));
        add_literal(out, values[i], arena, has_arrays);
    }
    buffer_add(out, rest);
}
