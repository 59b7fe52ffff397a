/* loop: the daemon's one event loop, libuv's default. Nothing may block on it.
 *
 * Work is batched by turn, never by timer: handlers only gather, and defer a task that flushes
 * once everything that was ready has been read. */
#pragma once

#include <uv.h>

#include "common/list.h"

struct task {
    void (*run)(struct task *task);
    struct node node;
};

/* Runs the task once before the loop next waits, however often it is deferred until then. Tasks run in
 * order, and may defer more. */
void loop_defer(struct task *task);
void loop_cancel(struct task *task); /* before freeing a task that may be waiting */

/* A timer that can be freed at once with its owner, after timer_stop(). Zero it and set .run. */
struct timer {
    void (*run)(struct timer *timer);
    uv_timer_t *handle;
};

void timer_start(struct timer *timer, int64_t delay_ms); /* fires once; replaces an earlier start */
void timer_stop(struct timer *timer);
bool timer_is_running(const struct timer *timer);

int64_t loop_turn_ms(void);    /* roughly, since the loop last looked for input */
int64_t loop_turn_start(void); /* when that was, by the steady clock; it costs no reading */

void loop_close_and_free(void *handle); /* any libuv handle that was allocated by itself */

void loop_run(void);
void loop_stop(void); /* loop_run() returns after this turn */
