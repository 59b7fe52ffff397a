/* stream: the transport of a socket that carries more than bare MQTT: TLS, WebSocket frames, or both, or
 * only a proxy's header at its start. What it needs lies here, so that other connections pay nothing. */
#pragma once

#include "mqttd/net/listener.h"
#include "mqttd/net/tls.h"
#include "mqttd/net/websocket.h"

struct stream {
    int fd;
    struct remote proxy; /* the address that the client gave the proxy; port 0 without one */
    SSL *tls;
    char *certificate_name;
    struct websocket *websocket;

    struct buffer unsent; /* as it goes on the wire */
    bool holds_last_byte; /* the last write was reported one byte short, because of .unsent */
    bool ended;           /* nothing more is read */
};

extern const struct transport stream_transport;

void stream_free(struct stream *stream); /* closes its socket */

/* After the handshakes: the stream is now its socket's, and stream_transport frees it. */
void stream_adopt(struct stream *stream);
const struct stream *stream_of(const struct connection *connection); /* NULL for bare TCP */
