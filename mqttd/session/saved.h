/* saved: what only a persistent session has, and its row in the store. */
#pragma once

#include "mqttd/schedule.h"
#include "mqttd/session/session.h"

struct saved {
    struct session *session;
    int64_t number;      /* its key in every table */
    int64_t created_at;  /* by the wall clock; 0 if that was before this process started */
    int64_t left_at;     /* by the steady clock; 0 while it has a client */
    struct parcel *will; /* one that waits for its delay */
    uint32_t expiry;     /* seconds */
    struct deadline deadline;
};

MUST_USE bool saved_load(struct error *err); /* makes the sessions */

void saved_add(struct session *session);
void saved_write(struct session *session, const struct parcel *will);
void saved_remove(struct session *session);
