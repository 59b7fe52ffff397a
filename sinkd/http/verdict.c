#include "sinkd/http/verdict.h"

/* A refused login, a wrong path, or a server that is busy or has nothing behind it: no row is to blame. */
static const long unavailable_statuses[] = {401, 403, 404, 408, 429, 502, 503, 504};

enum verdict http_verdict(const struct http_reply *reply)
{
    if (reply->status / 100 == 2)
        return VERDICT_DELIVERED;
    for (size_t i = 0; i < ARRAY_LEN(unavailable_statuses); i++)
        if (reply->status == unavailable_statuses[i])
            return VERDICT_UNAVAILABLE;
    return reply->status >= 500   ? VERDICT_RETRY
           : reply->status >= 400 ? VERDICT_REJECTED
                                  : VERDICT_UNAVAILABLE;
}

bool http_is_transient(const struct http_reply *reply)
{
    static const long statuses[] = {408, 425, 429, 500, 502, 503, 504};
    for (size_t i = 0; i < ARRAY_LEN(statuses); i++)
        if (reply->status == statuses[i])
            return true;
    return !reply->is_cut && (reply->fault == HTTP_BROKEN || reply->fault == HTTP_TIMED_OUT);
}

void http_describe(struct buffer *reason, const struct http_reply *reply)
{
    if (reply->status < 200 && reply->failure)
        buffer_add(reason, bytes_of(reply->failure));
    else if (reply->status / 100 == 3)
        buffer_printf(reason, "HTTP %ld: redirects are not followed; give the connector the final URL",
                      reply->status);
    else
        buffer_printf(reason, "HTTP %ld%s%.*s", reply->status, reply->body.len ? ": " : "",
                      SHOW(reply->body));
}

void http_settle(struct batch *batch, const struct http_reply *reply, enum verdict verdict)
{
    if (verdict == VERDICT_DELIVERED) {
        batch_end(batch, verdict, NULL);
        return;
    }
    SCOPED(buffer) reason = {0};
    http_describe(&reason, reply);
    if (verdict == VERDICT_REJECTED) {
        batch_split(batch, verdict, buffer_text(&reason));
        return;
    }
    batch_retry_after(batch, reply->retry_after_ms);
    batch_end(batch, verdict, buffer_text(&reason));
}
