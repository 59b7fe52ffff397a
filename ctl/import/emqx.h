/* emqx: the files of an EMQX 5 node. Values lie in the plan's arena, and their strings end in a NUL. */
#pragma once

#include "common/map.h"
#include "ctl/import/formats.h"

struct emqx {
    struct plan *plan;
    struct value config;     /* of all its files; undefined if none was given */
    const char *directory;   /* of the last of them */
    const struct input *acl; /* may be NULL */
    VECTOR(const struct input *) user_files;
    struct map actions; /* the ids of those that are carried over */
};

/* Absent counts as true. */
bool emqx_is_enabled(struct value holder);
/* Where a file that the configuration names is, or NULL. */
const char *emqx_find_file(const struct emqx *emqx, const char *path);
/* Names the members of `object` that `known`, as for is_among(), lacks. */
void emqx_skip_others(struct plan *plan, const char *at, struct value object, const char *known,
                      const char *why);

bool emqx_is_acl(const struct line *first);
bool emqx_is_users(const struct line *first);

MUST_USE bool emqx_plan_targets(struct emqx *emqx);
MUST_USE bool emqx_plan_acl(struct emqx *emqx);
MUST_USE bool emqx_plan_users(struct emqx *emqx);
