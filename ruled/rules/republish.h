/* republish: the two actions that turn a row into a new MQTT message. */
#pragma once

#include "ruled/rules/rule.h"

/* Both results lie in the arena; NULL and *err on failure. */
const struct republish *republish_compile(struct arena *arena, struct value given, enum dialect dialect,
                                          struct error *err);
const struct republish *republish_compile_fixed(struct arena *arena, struct value settings,
                                                struct error *err);

/* Sets the flags, topic, payload and properties of *out, which borrow from the result and its input's arena.
 */
MUST_USE bool republish_render(const struct republish *republish, struct result *result, struct message *out,
                               struct error *err);
