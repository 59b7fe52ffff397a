/* engine: takes one message through the rules, and each of their rows through their actions.
 * A republished row meets the next rule here, at once, so a whole chain replays with the same keys. */
#pragma once

#include "ruled/rules/rule.h"

MUST_USE bool engine_open(const struct settings *settings, struct error *err);

void engine_start_batch(void); /* reads the clock for the messages that follow */
void engine_take(const struct message *message);

bool engine_replay_step(const struct row *row, size_t step);

/* An input as the live rules would get it, for dry runs. */
struct input engine_input(const struct message *message, struct arena *arena);
