/* The flow sink: starts a flow with each row, or array of rows. */
#include "ruled/flow/blocks/triggers.h"
#include "ruled/sinks/type.h"

struct flow_sink {
    const char *flow;
};

static const struct field flow_fields[] = {
    FIELD(flow_sink, flow, .required = true, .min = 1, .max = 64),
    {0},
};

static const void *compile(struct arena *arena, struct value given, struct step *step, struct error *err)
{
    struct flow_sink *own = ARENA_NEW(arena, flow_sink);
    return fields_load(flow_fields, given, arena, own, err) && shape_check_unencoded(step->sink->shape, err)
               ? own
               : NULL;
}

static bool start_flow(const struct sending *sending, struct error *err)
{
    const struct flow_sink *own = sending->own;
    struct value shaped;
    if (!shape_apply(sending->step->sink->shape, sending->arena, sending->data, sending->time, &shaped,
                     err) ||
        !trigger_take_row(bytes_of(own->flow), sending->emission, sending->key, shaped, err))
        return false;
    sending->emission->rule->tally->count.actions_success++;
    return true;
}

const struct sink_type flow_sink = {"flow", compile, start_flow};
