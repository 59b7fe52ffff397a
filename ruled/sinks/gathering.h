/* gathering: the rows that wait for a sink's batch. They wait in an outbox of their own, so checkpoints hold
 * them as they do any other row. */
#pragma once

#include "ruled/rules/steps.h"

struct gathering *gathering_open(const struct rule *rule, size_t step);
void gathering_close(struct gathering *gathering); /* sends what it has */

void gathering_add(struct gathering *gathering, const struct emission *emission, struct id key,
                   struct value columns);
