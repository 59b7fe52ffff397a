/* uses: which rules name each action and which actions name each connector, kept up to date so that no
 * request has to search for them. It also counts the actions. */
#pragma once

#include "apid/model/config.h"

/* Of those made through /api/v5/actions. */
enum { MAX_ACTIONS = 1024 };

/* A catalog_changed_fn. It owns the objects' .data. */
void uses_update(void *context, struct object *object);
void uses_forget(struct object *object);

/* Ids: the rules that name an action, a flow or a source, or a connector's actions; and its sources. */
struct value uses_of(struct arena *arena, enum object_kind kind, struct bytes id);
struct value uses_by_sources(struct arena *arena, struct bytes connector_id);

size_t uses_action_count(void);
