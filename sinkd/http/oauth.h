/* oauth: an access token by OAuth 2's client credentials grant, fetched when it is needed and kept until
 * shortly before it runs out. */
#pragma once

#include "common/list.h"
#include "proto/kinds/connection.h"
#include "sinkd/http/client.h"

struct oauth;

/* Why there is no token. */
struct oauth_failure {
    const char *reason;
    bool is_blocked;   /* by the guard */
    bool is_transient; /* the token server is away */
};

struct oauth_waiter {
    /* With the value for an Authorization header, or else a failure. Both are lent for the call. */
    void (*done)(struct oauth_waiter *waiter, struct bytes authorization,
                 const struct oauth_failure *failure);
    uint64_t edition; /* of the token that it was given */
    struct node node;
};

/* Lies in the setup's arena, and borrows the connection. NULL and *err on failure. */
struct oauth *oauth_open(const struct http_connection *connection, struct setup *setup, struct error *err);
void oauth_close(struct oauth *oauth); /* with nobody waiting; accepts NULL */

/* Calls back at once if there is a token. All who wait share one request. */
void oauth_await(struct oauth *oauth, struct oauth_waiter *waiter, int64_t timeout_ms);
/* Forgets the token that this waiter was given, unless it has been replaced already. */
void oauth_doubt(struct oauth *oauth, const struct oauth_waiter *waiter);
