/* client: HTTP/1.1 to one origin, for every driver that speaks HTTP. A request can name only a path there,
 * or another host on the same scheme and port: no proxy is used and no redirect is followed. */
#pragma once

#include "proto/kinds/ssl.h"
#include "proto/kinds/url.h"
#include "sinkd/driver.h"

struct http_client_options {
    struct url url; /* its scheme, host and port */
    const struct ssl_options *ssl;
    struct duration connect_timeout, request_timeout;
    size_t connections; /* kept open; have no more requests under way than this */
    size_t reply_limit; /* of a reply's body, this much is kept */
    bool is_guarded;    /* see guard.h */
};

enum http_fault { HTTP_WHOLE, HTTP_BROKEN, HTTP_TIMED_OUT, HTTP_TLS_FAILED, HTTP_BLOCKED };

struct http_reply {
    long status; /* 0 if none came */
    struct bytes body;
    int64_t retry_after_ms;
    const char *failure; /* why the reply is missing or cut short, else NULL */
    enum http_fault fault;
    bool is_cut;   /* the body was longer than the limit */
    void *context; /* the request's */
    void *handle;
};

/* The client's, which reuses it once `done` has returned or it is cancelled. */
struct http_request {
    const char *method;
    struct buffer target;  /* path and query, percent-encoded */
    struct buffer headers; /* by http_add_header() */
    struct bytes body;     /* lent until `done`; .data is NULL to send none */
    struct buffer storage; /* for the body, if it has no other */
    struct batch *batch;
    void (*done)(struct batch *batch, const struct http_reply *reply);
    void *context;

    /* In place of the client's own, unless they are zero. */
    struct bytes host;
    int64_t timeout_ms;
    size_t reply_limit;
};

struct http_client;

struct http_client *
http_client_new(const struct http_client_options *options); /* borrows what they point to */
void http_client_free(struct http_client *client);

struct http_request *http_request_new(struct http_client *client);
void http_send(struct http_request *request);
void http_cancel(struct http_request *request);                  /* instead of sending it */
void http_dial(struct http_client *client, struct probe *probe); /* TCP and TLS, with no request */

/* An object. Names are in lower case, and the values of one that repeats are joined with commas. */
struct value http_reply_headers(const struct http_reply *reply, struct arena *arena);

/* The value must hold no CR, LF or NUL. */
void http_add_header(struct buffer *headers, const char *name, struct bytes value);
/* The value of an Authorization header, in the setup's arena, which also learns it as a secret. */
const char *http_basic_login(struct setup *setup, struct bytes user_and_password);
