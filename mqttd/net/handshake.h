/* handshake: all that precedes MQTT on a socket: a proxy's header, TLS, and the upgrade to WebSocket. It
 * reads nothing past its own end. Any one thread may run it. */
#pragma once

#include "mqttd/net/stream.h"

struct handshake {
    struct listener *listener;
    SSL_CTX *tls_context; /* the listener's, when the client came */
    struct stream *stream;
    struct remote remote;
    size_t step;
    struct buffer head;  /* of the PROXY protocol, or of HTTP */
    const char *failure; /* why it is HANDSHAKE_FAILED; NULL if the client just left */
};

enum progress { HANDSHAKE_DONE, HANDSHAKE_FAILED, HANDSHAKE_READS, HANDSHAKE_WRITES };

/* On the loop's thread. It owns the socket, by its stream; take that once it is done. */
struct handshake handshake_of(struct listener *listener, int fd, struct remote remote);
void handshake_release(struct handshake *handshake);

enum progress handshake_advance(struct handshake *handshake); /* as far as it can without waiting */
