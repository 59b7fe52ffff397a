/* sink: an action of a stream rule. It takes whole emissions, and makes the very bytes that are sent. */
#pragma once

#include "ruled/rules/steps.h"
#include "ruled/sinks/shape.h"

struct sink {
    const struct sink_type *type;
    const void *own; /* what its type compiled */
    const struct shape *shape;
    const char *indicator_field;
    bool cleans_at_stop;
    struct gathering *gathering; /* while its rule is installed, if it batches */
    uint64_t taken, unmade;      /* messages, and those of them that it could not make */
    struct mishap last_unmade;
};

/* For an item {sink, settings, action} of a rule's actions. The sink lies in the arena. */
MUST_USE bool sink_compile(struct arena *arena, struct value item, struct step *step, struct error *err);

/* Both do nothing for a step that is no sink. Ending sends the batch that is being gathered. */
void sink_begin(const struct rule *rule, size_t step);
void sink_end(const struct rule *rule, size_t step, bool rule_stops);

void sink_take(const struct emission *emission, size_t step, struct value rows);
/* One message, whose data is a row or an array of them. */
void sink_send(const struct emission *emission, size_t step, struct id key, struct value data);
