/* verdict: what an HTTP reply means for rows, unless the target's own API says otherwise. */
#pragma once

#include "sinkd/http/client.h"

enum verdict http_verdict(const struct http_reply *reply);
/* Whether the same request may soon fare better, as flows judge that. */
bool http_is_transient(const struct http_reply *reply);

void http_describe(struct buffer *reason, const struct http_reply *reply);

/* Ends the batch with the reply as the reason, or splits it if the verdict is VERDICT_REJECTED. */
void http_settle(struct batch *batch, const struct http_reply *reply, enum verdict verdict);
