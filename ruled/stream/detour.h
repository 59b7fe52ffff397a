/* detour: lets a rule that reads SQL tables run without ever waiting for them, and without holding up others.
 *
 * Its messages and ticks wait in an outbox. Those at the front are rehearsed, on a copy of its state, to see
 * which keys they look up; once all of these are answered, the rule takes them for real. */
#pragma once

#include "ruled/rules/steps.h"

/* NULL for a rule that needs none. It takes over what waits for an earlier rule with that id. */
struct detour *detour_open(struct rule *rule);
/* What waits becomes dead letters, unless another has taken it over. Accepts NULL. */
void detour_close(struct detour *detour);

/* A message without a topic is a tick. */
void detour_add(struct detour *detour, const struct message *message, struct lineage lineage);

/* These accept NULL. */
uint64_t detour_waiting(const struct detour *detour);
bool detour_is_full(const struct detour *detour);
const char *detour_trouble(const struct detour *detour); /* why its messages wait; else NULL */
