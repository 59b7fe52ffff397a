/* schedule: any number of deadlines on the steady clock, behind one timer. */
#pragma once

#include "common/deadlines.h"
#include "common/loop.h"
#include "common/vector.h"

/* Zero it and set .due, which is called with a deadline that is no longer set. */
struct schedule {
    void (*due)(struct deadline *deadline);
    struct deadlines heap;
    struct timer timer;
};

void schedule_set(struct schedule *schedule, struct deadline *deadline, int64_t at);
void schedule_cancel(struct schedule *schedule, struct deadline *deadline); /* set or not */
