#include "common/clock.h"
#include "mqttd/schedule.h"
#include "tests/unit/unit.h"

static struct entry {
    struct deadline deadline;
    int64_t at; /* 0 while it is not set */
} entries[2000];

static size_t left;
static int64_t latest;

static void note_due(struct deadline *deadline)
{
    struct entry *entry = CONTAINER_OF(deadline, entry, deadline);
    ck_assert_int_gt(entry->at, 0);
    ck_assert_int_ge(entry->at, latest);
    ck_assert_int_le(entry->at, clock_steady());
    latest = entry->at;
    entry->at = 0;
    if (--left == 0)
        loop_stop();
}

START_TEST(deadlines_fall_due_once_and_in_order_however_they_were_moved)
{
    static struct schedule schedule = {.due = note_due};
    unsigned seed = 1;
    int64_t now = clock_steady();
    for (int i = 0; i < 10000; i++) {
        struct entry *entry = &entries[(size_t)rand_r(&seed) % ARRAY_LEN(entries)];
        left -= entry->at != 0;
        entry->at = rand_r(&seed) % 4 ? now - 1000 + rand_r(&seed) % 1100 : 0;
        left += entry->at != 0;
        if (entry->at)
            schedule_set(&schedule, &entry->deadline, entry->at);
        else
            schedule_cancel(&schedule, &entry->deadline);
    }
    loop_run();
    ck_assert_uint_eq(schedule.heap.count, 0);
}
END_TEST

RUN_TESTS(deadlines_fall_due_once_and_in_order_however_they_were_moved)
