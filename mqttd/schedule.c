#include "mqttd/schedule.h"

#include "common/clock.h"

/* Places count from 1, so the children of n are 2n and 2n + 1. */
static struct appointment *at_place(struct schedule *schedule, uint32_t place)
{
    return &schedule->heap.items[place - 1];
}

static void put(struct schedule *schedule, uint32_t place, struct appointment appointment)
{
    *at_place(schedule, place) = appointment;
    appointment.deadline->place = place;
}

static void settle(struct schedule *schedule, uint32_t place, struct appointment appointment)
{
    for (; place > 1 && at_place(schedule, place / 2)->at > appointment.at; place /= 2)
        put(schedule, place, *at_place(schedule, place / 2));
    for (uint32_t child; (child = place * 2) <= schedule->heap.count; place = child) {
        child +=
            child < schedule->heap.count && at_place(schedule, child + 1)->at < at_place(schedule, child)->at;
        if (at_place(schedule, child)->at >= appointment.at)
            break;
        put(schedule, place, *at_place(schedule, child));
    }
    put(schedule, place, appointment);
}

static void fire(struct timer *timer)
{
    struct schedule *schedule = CONTAINER_OF(timer, schedule, timer);
    int64_t now = clock_steady();
    while (schedule->heap.count && at_place(schedule, 1)->at <= now) {
        struct deadline *deadline = at_place(schedule, 1)->deadline;
        schedule_cancel(schedule, deadline);
        schedule->due(deadline);
    }
    if (schedule->heap.count)
        timer_start(timer, at_place(schedule, 1)->at - clock_steady());
}

void schedule_set(struct schedule *schedule, struct deadline *deadline, int64_t at)
{
    struct appointment appointment = {at, deadline};
    if (!deadline->place)
        VECTOR_ADD(&schedule->heap, appointment);
    settle(schedule, deadline->place ? deadline->place : schedule->heap.count, appointment);
    if (deadline->place == 1) {
        schedule->timer.run = fire;
        timer_start(&schedule->timer, at - clock_steady());
    }
}

void schedule_cancel(struct schedule *schedule, struct deadline *deadline)
{
    uint32_t place = deadline->place;
    if (!place)
        return;
    deadline->place = 0;
    struct appointment last = schedule->heap.items[--schedule->heap.count];
    if (last.deadline != deadline)
        settle(schedule, place, last);
}
