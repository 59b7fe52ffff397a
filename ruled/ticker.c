#include "ruled/ticker.h"

#include "common/clock.h"
#include "common/fields.h"
#include "common/loop.h"

/* It looks this often all the same: the wall clock may step, and a tick may be lost with the link. */
enum { LOOK_MS = 500 };

static void (*ask_for_tick)(void);
static int64_t next_due = FOREVER, last_time;

static void on_timer(struct timer *timer)
{
    int64_t now = clock_wall();
    bool asks = now >= next_due || now < last_time - CLOCK_STEP_MS;
    if (asks)
        ask_for_tick();
    timer_start(timer, asks ? LOOK_MS : MIN(next_due - now, LOOK_MS));
}

void ticker_open(void (*ask)(void))
{
    ask_for_tick = ask;
}

void ticker_ask(void)
{
    ask_for_tick();
}

void ticker_aim(int64_t due, int64_t feed_time)
{
    static struct timer timer = {.run = on_timer};
    last_time = feed_time;
    if (due == next_due)
        return;
    next_due = due;
    if (due == FOREVER)
        timer_stop(&timer);
    else
        timer_start(&timer, MIN(due - clock_wall(), LOOK_MS));
}
