/* health: whether a connector or an action can reach its target, by a worker's probe at intervals. */
#pragma once

#include "common/loop.h"
#include "proto/link.h"

struct health {
    struct arena arena;
    const char *alarm;
    struct bytes connector_id;
    struct value arguments; /* of the probe; undefined while there is nothing to probe */
    int64_t interval_ms;
    struct outbox *outbox;          /* an action's; set by its owner after health_watch() */
    const struct error *deliveries; /* why rows are failing, if they are */

    bool known;
    struct error fault;
    struct probe *probe; /* the one under way */
    struct timer timer;
};

/* Each of these forgets what was known. A health starts zeroed, and everything is copied. */
void health_watch(struct health *health, const char *alarm, struct bytes connector_id, struct value arguments,
                  int64_t interval_ms);
void health_await(struct health *health, const char *alarm); /* for what is not probed, but reports itself */
void health_set_off(struct health *health, const char *reason);
void health_release(struct health *health);

void health_note(struct health *health, const struct error *fault); /* NULL: it is connected */
void health_note_no_worker(struct health *health);
void health_probe_now(struct health *health);
/* `reason` stays the caller's, and is NULL once rows are delivered again. */
void health_note_deliveries(struct health *health, const struct error *reason);

bool health_is_good(const struct health *health);
struct value health_describe(const struct health *health, struct arena *arena); /* {status, status_reason} */

/* Asks a worker, or fails at once if none serves the connector. */
void health_ask_worker(struct bytes connector_id, struct value arguments, reply_fn *done, void *context);
