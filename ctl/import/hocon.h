/* hocon: the part of HOCON that NanoMQ's and EMQX's files use, as a flat list or as a tree.
 * It has no substitutions, and an include is only listed, as a setting of that name. */
#pragma once

#include "ctl/import/lines.h"
#include "ctl/import/plan.h"

struct entry {
    const char *at;
    const char *path; /* dotted; an array adds nothing to it */
    const char *text; /* NULL where an array begins */
    unsigned item;    /* the same for all that lies in one item of an array; 0 outside any */
};

struct entries {
    VECTOR(struct entry) all;
};

void entries_release(struct entries *entries);

/* The texts lie in the plan's arena. */
MUST_USE bool hocon_read(struct plan *plan, const struct line *lines, struct entries *entries);

/* Adds a file's members to an object, which is fit only for hocon_merged(): there later values win, objects
 * combine, and null removes. */
MUST_USE bool hocon_add(struct plan *plan, const struct line *lines, struct builder *root);
struct value hocon_merged(struct arena *arena, struct value value);
