/* sparkplug: payloads of Sparkplug B. */
#pragma once

#include "common/error.h"
#include "common/value.h"

/* Gives the message as an object in which each integer is signed as its datatype says, and each metric has
 * its `value` under that name too. `births` are earlier payloads, which give a metric that has only an alias
 * or a name the rest. The result lies in the arena and in all of those. */
MUST_USE bool sparkplug_decode(struct arena *arena, struct bytes payload, struct value births,
                               struct value *out, struct error *err);
