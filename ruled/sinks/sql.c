/* The sql sink. Each row of a message is queued alone, so that a bad one costs no other. */
#include "ruled/sinks/type.h"

static const void *compile(struct arena *arena, struct value given, struct step *step, struct error *err)
{
    static const struct field no_fields[] = {{0}};
    return fields_load(no_fields, given, arena, NULL, err) && shape_check_unencoded(step->sink->shape, err)
               ? no_fields
               : NULL;
}

static bool render(const struct sending *sending, struct row *row, struct error *err)
{
    (void)err;
    struct result result = {sending->emission->rule, sending->emission->input, sending->data};
    result_encode(&result);
    row->body = result.body;
    row->exact = result.exact;
    return true;
}

static bool queue_rows(const struct sending *sending, struct error *err)
{
    struct sending each = *sending;
    struct value shaped;
    if (!shape_apply(sending->step->sink->shape, sending->arena, sending->data, sending->time, &shaped, err))
        return false;
    struct value rows = shaped.type == VALUE_ARRAY ? shaped : value_array(&shaped, 1);
    sending->emission->rule->tally->count.actions_total +=
        (uint64_t)rows.len - 1; /* it counted the message */
    EACH_ITEM(row, rows) {
        each.data = *row;
        if (!sending_forward(&each, render, false, err))
            return false;
        each.key.low++;
    }
    return true;
}

const struct sink_type sql_sink = {"sql", compile, queue_rows};
