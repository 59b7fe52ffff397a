/* paths: reading and writing inside arrays and objects. A step goes on into a string that holds JSON. */
#pragma once

#include "ruled/sql/run.h"

/* NULL if the object has no such key. Rules spend most of their time here. */
static inline const struct member *path_member(struct value object, struct bytes key)
{
    for (uint32_t i = 0; i < object.len; i++) {
        struct bytes other = object.members[i].key;
        if (other.len == key.len &&
            (key.len == 0 || (other.data[0] == key.data[0] && bytes_equal(other, key))))
            return &object.members[i];
    }
    return NULL;
}

struct value path_open(struct run *run, struct value value); /* decodes a string; others stay as they are */

/* A step is a key, or an index that counts from 1 or back from -1. Undefined if nothing is there. */
struct value path_step(struct run *run, struct value from, struct value step);
struct value path_follow(struct run *run, struct value from, struct bytes keys); /* written a.b.c */

struct value path_slice(struct run *run, struct value from, struct value first, struct value last);
/* Counts from 0 and stops before `end`. Either bound may be undefined. */
struct value path_cut(struct run *run, struct value from, struct value start, struct value end);
/* The same, but null gives null, and a bound beyond the array fails. */
struct value path_cut_within(struct run *run, struct value from, struct value start, struct value end);

/* A copy with one element set; `into` counts as empty if it is not the kind of value that the step needs.
 * The index 0 prepends, and -0.0 appends. */
struct value path_put(struct run *run, struct value into, struct value step, struct value element);
