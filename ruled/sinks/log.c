/* The log sink, and the nop sink, which logs only if it is asked to. */
#include "ruled/sinks/type.h"

struct logging {
    bool log;
};

static const void *load(const struct field *fields, struct arena *arena, struct value given, bool always,
                        struct error *err)
{
    struct logging *logging = ARENA_NEW(arena, logging);
    if (!fields_load(fields, given, arena, logging, err))
        return NULL;
    logging->log |= always;
    return logging;
}

static const void *compile_log(struct arena *arena, struct value given, struct step *step, struct error *err)
{
    (void)step;
    return load((const struct field[]){{0}}, arena, given, true, err);
}

static const void *compile_nop(struct arena *arena, struct value given, struct step *step, struct error *err)
{
    (void)step;
    return load((const struct field[]){FIELD(logging, log), {0}}, arena, given, false, err);
}

static bool write_line(const struct sending *sending, struct error *err)
{
    const struct rule *rule = sending->emission->rule;
    if (((const struct logging *)sending->own)->log) {
        struct bytes payload;
        if (!sending_encode(sending, &payload, err))
            return false;
        steps_log(rule, payload);
    }
    rule->tally->count.actions_success++;
    return true;
}

const struct sink_type log_sink = {"log", compile_log, write_line};
const struct sink_type nop_sink = {"nop", compile_nop, write_line};
