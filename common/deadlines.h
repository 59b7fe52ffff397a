/* deadlines: a heap of times, on any clock. Of equal ones, that which was set first comes first. */
#pragma once

#include "common/base.h"

/* Lies inside its owner. Zero is not set. */
struct deadline {
    uint32_t place;
};

/* {0} is empty. */
struct deadlines {
    struct appointment {
        int64_t at;
        uint64_t turn;
        struct deadline *deadline;
    } * items;
    uint32_t count, capacity;
    uint64_t turns;
};

void deadlines_set(struct deadlines *heap, struct deadline *deadline, int64_t at);
void deadlines_cancel(struct deadlines *heap, struct deadline *deadline); /* set or not */
struct deadline *deadlines_take(struct deadlines *heap, int64_t now);     /* the first that is due, or NULL */

static inline int64_t deadlines_next(const struct deadlines *heap)
{
    return heap->count ? heap->items[0].at : INT64_MAX;
}
