#include "mqttd/schedule.h"

#include "common/clock.h"

static void fire(struct timer *timer)
{
    struct schedule *schedule = CONTAINER_OF(timer, schedule, timer);
    int64_t now = clock_steady();
    for (struct deadline *deadline; (deadline = deadlines_take(&schedule->heap, now));)
        schedule->due(deadline);
    if (schedule->heap.count)
        timer_start(timer, deadlines_next(&schedule->heap) - clock_steady());
}

void schedule_set(struct schedule *schedule, struct deadline *deadline, int64_t at)
{
    deadlines_set(&schedule->heap, deadline, at);
    if (deadline->place == 1) {
        schedule->timer.run = fire;
        timer_start(&schedule->timer, at - clock_steady());
    }
}

void schedule_cancel(struct schedule *schedule, struct deadline *deadline)
{
    deadlines_cancel(&schedule->heap, deadline);
}
