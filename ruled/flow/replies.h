/* replies: the callers of hooks who wait for their run's answer. A run names its caller by a token. */
#pragma once

#include "proto/link.h"

void reply_call_hook(void *context, struct call *call, struct value arguments);

/* The caller gets 204 once nothing holds its token. The hook's request holds it from the start. Both accept a
 * token that is 0 or past. */
void reply_hold(uint64_t token);
void reply_drop(uint64_t token);

enum reply_state {
    REPLY_UNKNOWN,
    REPLY_PENDING,
    REPLY_SENT,
    REPLY_LOST, /* its caller waited before ruled last started */
};

enum reply_state reply_state(uint64_t token);
void reply_send(uint64_t token, struct value answer); /* unless one was sent; it is copied */
