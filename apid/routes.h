/* routes: the one table of all that the API serves. */
#pragma once

#include "apid/auth.h"
#include "apid/model/config.h"
#include "apid/openapi/shape.h"

struct route {
    const char *method;
    const char *pattern; /* a segment in braces matches any one that is not empty */
    handler_fn *handler;
    enum access access; /* the role that may call it, besides an administrator */
    const char *doc;
    /* Statuses and their shapes, as in "200,201 Rule; 204". Besides a shape there are `text`, `events` and
     * `raw`. Refusals go without saying, and so do the parameters that choose a page. */
    const char *answers;
    struct outline query, body;
    bool takes_tenant;                /* in its query too */
    bool is_patch;                    /* what its body leaves out stays as it is */
    enum object_kind subject;         /* for a handler that serves several kinds */
    bool changes;                     /* the configuration, so it waits for its turn */
    bool takes_repeats;               /* see request.h */
    size_t raw_limit;                 /* see request.h */
    bool (*is_open)(struct bytes id); /* to anyone, for this {id}; may be NULL */
};

extern const struct route routes[]; /* ends with {0} */

/* The server's two handlers. */
bool routes_admit(struct request *request, struct bytes authorization);
bool routes_run(struct request *request);

/* Finds the route of a request that apid has made itself, and runs it in the present turn. */
bool routes_run_on_trial(struct request *request);
