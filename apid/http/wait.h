/* wait: requests that are held until a condition is true. They go on in the order in which they came. */
#pragma once

#include "apid/http/request.h"
#include "common/loop.h"

/* How long after its arrival a request still waits for a daemon that is away. */
enum { PATIENCE_MS = 5000 };

/* Set the first three members and zero the rest. It must last until .proceed is called or the request
 * refused. */
struct wait {
    struct request *request;
    bool (*ready)(struct wait *wait); /* if not, the request's .err says what is missing */
    bool (*proceed)(struct wait *wait);
    struct node node;
    struct timer timer;
};

/* Hands the request on, so returns true. At the deadline, by the steady clock, the request is refused. */
bool wait_until(struct wait *wait, int64_t deadline);

/* Call whenever a condition may have become true. */
void wait_recheck(void);
