/* server: libmicrohttpd on the loop. It reads requests, holds them while they are handled, and sends answers.
 */
#pragma once

#include "apid/http/request.h"

/* Both are steps, as request.h describes. */
struct server_handlers {
    /* Sees the method and the path before any of the body is kept. If it answers, the body is thrown away. */
    bool (*admit)(struct request *request, struct bytes authorization);
    handler_fn *run;
};

/* The settings and the handlers must outlast the server. */
MUST_USE bool server_start(const struct settings *settings, const struct server_handlers *handlers,
                           struct error *err);
MUST_USE bool server_check(const struct settings *settings,
                           struct error *err); /* only reads the certificate */
void server_reload(void); /* for new connections; if the files are bad, it keeps what it has */
void server_stop(void);   /* requests that are still being handled get 503 */
