/* daemons: apid's links to mqttd and ruled, and the questions that requests put to them. */
#pragma once

#include "apid/http/request.h"
#include "proto/link.h"

/* `changed` is called after a daemon has come or gone. `methods` are what the daemons may call. */
MUST_USE bool daemons_connect(const struct settings *settings, void (*changed)(enum role role),
                              const struct method *methods, struct error *err);
void daemons_disconnect(void);

struct peer *daemon_peer(enum role role); /* NULL while it is away */

/* The next step of a request. The result lies in the request's arena. */
typedef bool result_fn(struct request *request, struct value result);

/* Each hands the request on. The arguments must last as long as it does. */

/* Waits a little for a daemon that is away. The request is refused if it stays away, or fails the call. */
bool ask(struct request *request, enum role role, const char *method, struct value arguments,
         result_fn *then);

/* The same, but a failed call goes on with `otherwise`, with the request's .err set. */
bool ask_or(struct request *request, enum role role, const char *method, struct value arguments,
            result_fn *then, handler_fn *otherwise);

/* For what an answer can do without: the result is undefined if the daemon is away, slow, or fails the call.
 */
bool ask_briefly(struct request *request, enum role role, const char *method, struct value arguments,
                 result_fn *then);

/* Steps that end a request: with the result as its body, and with 204. */
bool reply_result(struct request *request, struct value result);
bool reply_done(struct request *request, struct value result);
