/* routes: the one table of all that the API serves. */
#pragma once

#include "apid/auth.h"
#include "apid/model/config.h"

struct route {
    const char *method;
    const char *pattern; /* a segment in braces matches any one that is not empty */
    handler_fn *handler;
    enum access access; /* the role that may call it, besides an administrator */
    const char *doc;
    enum object_kind subject;         /* for a handler that serves several kinds */
    bool changes;                     /* the configuration, so it waits for its turn */
    bool takes_repeats;               /* see request.h */
    bool takes_array;                 /* as its body, where others take an object */
    size_t raw_limit;                 /* see request.h */
    bool (*is_open)(struct bytes id); /* to anyone, for this {id}; may be NULL */
};

/* The server's two handlers. */
bool routes_admit(struct request *request, struct bytes authorization);
bool routes_run(struct request *request);
