/* shelf: named sets of keyed bytes, perhaps with a deadline. All that flows remember lies on one.
 *
 * Slots are in memory, and each checkpoint writes those that have changed. Deadlines pass in the feed's time,
 * so a timer does not run out while the message that restarts it waits in a backlog. */
#pragma once

#include "common/deadlines.h"
#include "common/fields.h"
#include "common/list.h"
#include "common/map.h"

struct slot {
    struct bytes key, data;
    int64_t due;   /* by flow_clock(), or FOREVER */
    bool is_saved; /* a checkpoint has held it, so a restart may bring it back */

    struct shelf *shelf;
    struct node node, unsaved;
    struct deadline deadline;
    int64_t number;
    char key_text[];
};

/* Is lent a slot that has just left its shelf. */
typedef void expire_fn(void *owner, const struct slot *slot);

struct shelf {
    struct bytes name; /* empty for one that is never stored, and whose deadlines do not pass */
    struct map slots;
    struct list by_age; /* of their making */
    size_t bytes;
    expire_fn *expire;
    void *owner;
};

MUST_USE bool shelves_open(struct error *err);
void shelves_advance(int64_t feed_time);

struct shelf *shelf_named(struct bytes name); /* makes it if need be */
void shelf_free(struct shelf *shelf);         /* with its slots, also on disk; accepts NULL */
/* While `expire` is NULL, as at first, slots outstay their deadlines. */
void shelf_watch(struct shelf *shelf, expire_fn *expire, void *owner);

static inline struct slot *shelf_find(const struct shelf *shelf, struct bytes key)
{
    return shelf->slots.count ? MAP_GET(&shelf->slots, key, slot, key) : NULL;
}

static inline struct slot *shelf_oldest(const struct shelf *shelf)
{
    return LIST_HEAD_ITEM(&shelf->by_age, slot, node);
}

/* Copies the key and the data, and replaces what the key had. */
void shelf_put(struct shelf *shelf, struct bytes key, struct bytes data, int64_t due);
void shelf_put_value(struct shelf *shelf, struct bytes key, struct value value, int64_t due);
void shelf_remove(struct slot *slot); /* accepts NULL */
void slot_expire(struct slot *slot, expire_fn *expire, void *owner);

/* What shelf_put_value() was given, wholly in the arena. Undefined for NULL. */
struct value slot_value(const struct slot *slot, struct arena *arena);
