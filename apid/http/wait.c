#include "apid/http/wait.h"

#include "common/clock.h"

static struct list waits;

static void end_wait(struct wait *wait, bool ready)
{
    struct request *request = wait->request;
    list_remove(&waits, &wait->node);
    timer_stop(&wait->timer);
    request_settle(request, ready && wait->proceed(wait));
}

static void expire(struct timer *timer)
{
    struct wait *wait = CONTAINER_OF(timer, wait, timer);
    end_wait(wait, wait->ready(wait));
}

static void recheck(struct task *task)
{
    (void)task;
    LIST_EACH(wait, &waits, wait, node)
        if (wait->ready(wait))
            end_wait(wait, true);
}

void wait_recheck(void)
{
    static struct task task = {.run = recheck};
    loop_defer(&task);
}

bool wait_until(struct wait *wait, int64_t deadline)
{
    int64_t left = deadline - clock_steady();
    wait->timer.run = expire;
    timer_start(&wait->timer, MAX(left, 0));
    list_append(&waits, &wait->node);
    wait_recheck();
    return true;
}
