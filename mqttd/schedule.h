/* schedule: any number of deadlines on the steady clock, behind one timer. */
#pragma once

#include "common/loop.h"
#include "common/vector.h"

/* Lies inside its owner. Zero is not set. */
struct deadline {
    uint32_t place;
};

struct appointment {
    int64_t at;
    struct deadline *deadline;
};

/* Zero it and set .due, which is called with a deadline that is no longer set. */
struct schedule {
    void (*due)(struct deadline *deadline);
    VECTOR(struct appointment) heap;
    struct timer timer;
};

void schedule_set(struct schedule *schedule, struct deadline *deadline, int64_t at);
void schedule_cancel(struct schedule *schedule, struct deadline *deadline); /* set or not */
