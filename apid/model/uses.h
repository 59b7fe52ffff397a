/* uses: which rules name each action and which actions name each connector, kept up to date so that no
 * request has to search for them. It also counts the actions. */
#pragma once

#include "apid/model/config.h"

/* Of those made through /api/v5/actions. */
enum { MAX_ACTIONS = 1024 };

/* A catalog_changed_fn. It owns the objects' .data. */
void uses_update(void *context, struct object *object);
void uses_forget(struct object *object);

/* An array of the ids of the objects that name this action or connector. */
struct value uses_of(struct arena *arena, enum object_kind kind, struct bytes id);

size_t uses_action_count(void);
