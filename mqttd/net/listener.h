/* listener: the sockets that clients connect to. */
#pragma once

#include <openssl/types.h>

#include "common/loop.h"
#include "common/settings.h"
#include "mqttd/net/remote.h"
#include "mqttd/net/transport.h"

struct listener {
    const char *name; /* its table under `listeners` */
    size_t settings_offset;
    bool is_websocket;

    const struct listener_settings *settings;
    const struct transport *transport;
    SSL_CTX *tls_context; /* NULL without TLS */
    int64_t connections;
};

/* Takes over the socket, and is to give it to connection_open(). */
typedef void accept_fn(struct listener *listener, int fd, struct remote remote);

/* A listener uses the sockets that the service manager passes under its name, or else binds its own.
 * Sockets passed under any other name are the first listener's. */
MUST_USE bool listeners_start(accept_fn *accept, struct error *err);
void listeners_stop(void);

MUST_USE bool listeners_check(const struct settings *settings,
                              struct error *err); /* only reads the certificates */
void listeners_reload(void); /* for new clients; a listener whose files are bad keeps what it has */
