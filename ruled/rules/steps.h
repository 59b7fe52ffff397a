/* steps: takes the rows that a rule emits through its actions. For engine.c only. */
#pragma once

#include "ruled/rules/rule.h"

/* What one publish has led to so far. */
struct spending {
    size_t evaluations, output;
};

/* Where a message, or the rows made of it, stand in a chain. */
struct lineage {
    struct spending *spent;
    const struct rule *maker; /* of the message, which does not meet it again */
    int depth;
    bool durable; /* it comes of an acknowledged publish */
    bool held;    /* a replay might not make it again, so it must not leave before a checkpoint holds it */
};

/* One rule's rows from one message. */
struct emission {
    const struct rule *rule;
    struct input *input;
    struct lineage lineage;
    struct id seed; /* of their keys */
    uint64_t count; /* so far */
    int64_t queued;
};

void steps_take(struct emission *emission, struct value rows);
void steps_republish(const struct emission *emission, struct result *result, size_t step, struct id key);

/* The engine's: lets a message that a step has made meet the rules. */
void engine_pass_on(const struct emission *from, const struct message *message);
