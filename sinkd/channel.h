/* channel: a stream that may have TLS on it. Only the drivers that use it link it, and with it OpenSSL. */
#pragma once

#include "proto/kinds/ssl.h"
#include "sinkd/stream.h"

struct channel;

/* As stream_open(). NULL and *err if the certificates cannot be used. */
struct channel *channel_open(struct endpoint endpoint, const struct ssl_options *ssl,
                             const struct stream_handlers *handlers, void *context, struct error *err);
void channel_free(struct channel *channel);                       /* accepts NULL */
void channel_guard(struct channel *channel, struct guard *guard); /* as stream_guard() */
void channel_pause(struct channel *channel, bool is_paused);      /* as stream_pause() */

bool channel_is_connected(const struct channel *channel); /* and past its handshake */

/* As stream_output(). */
struct buffer *channel_output(struct channel *channel);
