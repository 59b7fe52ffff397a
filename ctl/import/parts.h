/* parts: connectors, actions, rules and sources, as bodies for /api/v5. */
#pragma once

#include "ctl/import/plan.h"

struct bytes part_id(struct arena *arena, struct value body); /* a C string too */

/* Adds it to the plan, and names each of its settings that weakens the delivery promise. */
void part_add(struct plan *plan, enum part part, const char *at, struct value body);
