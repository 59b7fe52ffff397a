/* stream: an outgoing TCP connection, for drivers whose library leaves the socket to them. */
#pragma once

#include "common/buffer.h"
#include "proto/kinds/url.h"
#include "sinkd/guard.h"

struct stream;

/* Neither is called from within a stream_ function, nor after stream_free(), which both may call. */
struct stream_handlers {
    void (*data)(void *context, struct bytes data);
    void (*lost)(void *context, const char *reason); /* it could not connect, or is connected no more */
};

/* Resolves the name off the loop, and tries each address in turn. Deadlines are the caller's to keep. */
struct stream *stream_open(struct endpoint endpoint, const struct stream_handlers *handlers, void *context);
void stream_free(struct stream *stream); /* accepts NULL */
/* Right after stream_open(): it tries only the addresses that the guard admits. */
void stream_guard(struct stream *stream, struct guard *guard);

bool stream_is_connected(const struct stream *stream);

/* While it is paused nothing more is read, from the end of the turn. */
void stream_pause(struct stream *stream, bool is_paused);

/* Append to this; it is sent at the end of the turn, or once connected. */
struct buffer *stream_output(struct stream *stream);
