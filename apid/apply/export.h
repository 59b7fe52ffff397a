/* export: the stored objects of a section as items. All results lie in the request's arena. */
#pragma once

#include "apid/apply/sections.h"

/* One object, in the two forms that an apply needs. */
struct item {
    struct bytes id;
    struct value clear;
    struct value shown;       /* a reference stands in for each secret */
    struct builder stand_ins; /* the secrets, by those references */
    bool is_given;            /* the document that is being applied has it too */
    struct item *next;
};

struct value section_defaults(struct arena *arena, const struct section *section);

/* Leaves out the members that are null or have their defaults. NULL and the request's .err if it lacks an id.
 */
struct item *item_make(struct request *request, const struct section *section, struct value defaults,
                       struct value clear);
struct item *items_stored(struct request *request,
                          const struct section *section); /* oldest first, by .next */

bool is_stand_in(const struct request *request, struct value text);
bool values_are_same(struct value a, struct value b); /* in whatever order their members are */
