/* definitions: the catalog's schemas and user functions, put in force, and checked before they change. */
#pragma once

#include "proto/catalog.h"
#include "proto/link.h"

bool is_definition(struct object_key key);
void definitions_follow(struct object *object); /* for each change to one; it owns their .data */

/* The change with its definitions ahead of the rules and streams that may need them. */
struct value definitions_first(struct arena *arena, struct value change);

/* Definitions that are in force only while a check lasts. */
struct rehearsal {
    struct stand_in *all;
    size_t count;
};

/* Each member of `changes` is as the arguments of definition.check, and for another definition. Returns the
 * first that is at fault, and *err, or NULL. Either way, end the rehearsal before anything else runs. */
const struct member *rehearsal_begin(struct rehearsal *rehearsal, struct arena *arena, struct value changes,
                                     struct error *err);
void rehearsal_end(struct rehearsal *rehearsal);

/* Calls; docs/architecture.md has their arguments. */
void definitions_check(void *context, struct call *call, struct value arguments);
void definitions_await(void *context, struct call *call, struct value arguments);
