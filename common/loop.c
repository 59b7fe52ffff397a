#include "common/loop.h"

#include "common/clock.h"

static struct list deferred;

void loop_defer(struct task *task)
{
    if (!list_holds(&deferred, &task->node))
        list_append(&deferred, &task->node);
}

void loop_cancel(struct task *task)
{
    if (list_holds(&deferred, &task->node))
        list_remove(&deferred, &task->node);
}

static void run_deferred(uv_prepare_t *prepare)
{
    (void)prepare;
    for (struct task *task; (task = LIST_HEAD_ITEM(&deferred, task, node));) {
        list_remove(&deferred, &task->node);
        task->run(task);
    }
}

static void fire_timer(uv_timer_t *handle)
{
    struct timer *timer = handle->data;
    timer->run(timer);
}

void timer_start(struct timer *timer, int64_t delay_ms)
{
    if (!timer->handle) {
        timer->handle = xmalloc(sizeof(*timer->handle));
        uv_timer_init(uv_default_loop(), timer->handle);
        timer->handle->data = timer;
    }
    /* libuv would fire a timer of 0 ms that restarts itself for ever, without polling in between. */
    uv_timer_start(timer->handle, fire_timer, (uint64_t)MAX(delay_ms, 1), 0);
}

int64_t loop_turn_ms(void)
{
    return clock_monotonic_roughly() - (int64_t)uv_now(uv_default_loop());
}

int64_t loop_turn_start(void)
{
    return clock_steady_at((int64_t)uv_now(uv_default_loop()));
}

static void free_handle(uv_handle_t *handle)
{
    free(handle);
}

void loop_close_and_free(void *handle)
{
    uv_close(handle, free_handle);
}

void timer_stop(struct timer *timer)
{
    if (timer->handle)
        loop_close_and_free(TAKE(timer->handle));
}

bool timer_is_running(const struct timer *timer)
{
    return timer->handle && uv_is_active((uv_handle_t *)timer->handle);
}

void loop_run(void)
{
    static uv_prepare_t before_waiting;
    if (!before_waiting.loop)
        uv_prepare_init(uv_default_loop(), &before_waiting);
    uv_prepare_start(&before_waiting, run_deferred);
    uv_run(uv_default_loop(), UV_RUN_DEFAULT);
}

void loop_stop(void)
{
    uv_stop(uv_default_loop());
}
