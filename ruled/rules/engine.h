/* engine: takes the feed's messages, and its time, through the rules.
 * A republished row meets the next rule here, at once, so a whole chain replays with the same keys. */
#pragma once

#include "ruled/rules/rule.h"

/* Also opens the ruleset. */
MUST_USE bool engine_open(const struct settings *settings, struct error *err);

void engine_set_time(int64_t time); /* the feed's, for what follows; closes the windows that are due */
void engine_take(const struct message *message);
/* For one rule, from outside the feed. It gives the message its id. */
void engine_give(struct rule *rule, struct message *message);
void engine_change_rules(struct value change);

bool engine_replay_step(const struct row *row, size_t step);

/* An input as the live rules would get it, for dry runs. */
struct input engine_input(const struct message *message, struct arena *arena);
