/* transport: how a connection's bytes travel over its socket. */
#pragma once

#include <sys/types.h>

#include "common/bytes.h"

struct connection;

/* read and write never block, and return what recv() and send() would, with errno. A write that takes less
 * than it was given is tried again, with the rest at the front, once the socket is writable. */
struct transport {
    ssize_t (*read)(struct connection *connection, char *into, size_t room);
    ssize_t (*write)(struct connection *connection, struct bytes data);
    void (*close)(struct connection *connection); /* the socket too */
};

extern const struct transport tcp_transport;
