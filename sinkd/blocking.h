/* blocking: threads on which a driver calls a library that blocks. Each has a session of its own, such as one
 * connection. These functions, and all batch_* and probe_* calls, belong on the loop. */
#pragma once

#include "common/list.h"

/* Lies inside the driver's own struct, which is the thread's alone from blocking_run() until done(). */
struct job {
    /* On a thread. It may read what never changes, such as the connector's settings, and must give the
     * library a timeout. *session is NULL until some job sets it, and stays with that thread. */
    void (*work)(struct job *job, void **session);
    void (*done)(struct job *job); /* then, on the loop; it may free the job or run it again */
    struct node node;
};

struct blocking;

/* Threads start only when needed, and the one that worked last is used first, so a light load keeps one
 * session. `hang_up` gets each session that is set, on its thread, perhaps after blocking_free() has
 * returned: so a session must not point into the connector. */
struct blocking *blocking_new(size_t max_threads, void (*hang_up)(void *session));
void blocking_free(struct blocking *pool); /* with no job under way. Never waits; accepts NULL */

/* Jobs start in order, as threads come free. A probe takes no lane, so allow it a thread or a pool. */
void blocking_run(struct blocking *pool, struct job *job);

/* Once the loop has ended: waits a moment for all threads to rest. If one is still inside its library,
 * exit handlers would pull that library from under it. */
bool blocking_settle(void);
