/* contents: what a window holds.
 *
 * Each group has a queue of panes, and a pane has the rows of one position, which enter and leave windows
 * together. If the plan folds, a pane has only its first tuple, its aggregates' partials and any values that
 * they collect. Otherwise there is one group, whose panes have the records. */
#pragma once

#include "common/list.h"
#include "common/map.h"
#include "ruled/sql/functions/aggregate.h"
#include "ruled/sql/stages/records.h"

/* Of all of a rule's state. */
struct usage {
    int64_t groups, bytes;
    int64_t overflows; /* contents that have lost a row */
};

struct value fail_at_bound(struct run *run);

struct contents {
    const struct plan *plan;
    struct usage *usage;
    struct map by_key;
    struct list groups; /* the oldest first */
    struct list panes;  /* of all groups, by position */
    bool has_overflown; /* so no window that includes .lost_position can be right */
    int64_t lost_position;
};

/* One row, ready to be added. It lies in the run's arena. */
struct entry {
    struct bytes key;
    const struct value *tuple;      /* NULL unless it is folded */
    const struct partial *partials; /* likewise */
    struct value kept;              /* the record, or the arguments to collect; undefined if neither */
};

/* Of the frame's tuple. `as_one` makes all rows one group, and skips a bad argument rather than fail. */
struct entry entry_to_fold(struct run *run, const struct plan *plan, bool as_one);

/* Positions must not decrease. At a bound it drops everything and sets .has_overflown. */
void contents_add(struct contents *contents, const struct entry *entry, int64_t position, int64_t time);
void contents_drop_before(struct contents *contents, int64_t position);
void contents_release(struct contents *contents); /* leaves it empty and usable */

static inline bool contents_are_empty(const struct contents *contents)
{
    return !contents->panes.first && !contents->has_overflown;
}

int64_t contents_first_time(const struct contents *contents, int64_t if_empty);

/* What these give may borrow from the contents. */
struct value contents_records(const struct contents *contents, struct run *run);

struct group;
const struct group *group_after(const struct contents *contents,
                                const struct group *group); /* or the first */

/* For both, NULL is a group without rows. */
const struct value *group_tuple(const struct plan *plan, const struct group *group, struct run *run);
const struct value *group_results(const struct plan *plan, const struct group *group, struct run *run);

void contents_save(const struct contents *contents, struct buffer *out);
void contents_load(struct contents *contents, struct reader *saved);
