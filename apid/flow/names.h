/* names: whether what a flow declares is free, and what it uses exists. */
#pragma once

#include "apid/flow/index.h"

/* Judges a draft beside the other deployed flows. Returns a fault, or undefined. */
struct value names_check(struct arena *arena, const struct flow *draft);

/* Whether there is such a flow, and it can be handed messages. */
MUST_USE bool names_check_input(struct bytes id, struct error *err);
