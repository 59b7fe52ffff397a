#include "ruled/patience.h"

#include "common/clock.h"
#include "common/loop.h"

enum { LOOK_AGAIN_MS = 2 };

struct held_call {
    struct timer timer;
    int64_t deadline;
    struct call *call;
    struct value arguments;
    uint64_t mark;
    attempt_fn *attempt;
};

static void look(struct timer *timer)
{
    struct held_call *held = CONTAINER_OF(timer, held_call, timer);
    if (!held->attempt(held->call, held->arguments, held->mark, clock_steady() >= held->deadline)) {
        timer_start(timer, LOOK_AGAIN_MS);
        return;
    }
    timer_stop(timer);
    free(held);
}

void answer_within(int64_t limit_ms, struct call *call, struct value arguments, uint64_t mark,
                   attempt_fn *attempt)
{
    struct held_call *held = NEW(held_call);
    *held = (struct held_call){{.run = look}, clock_steady() + limit_ms, call, arguments, mark, attempt};
    look(&held->timer);
}
