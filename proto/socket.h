/* socket: a ZeroMQ socket on the loop. For links only. */
#pragma once

#include <zmq.h>

#include "common/bytes.h"
#include "common/loop.h"

struct socket {
    void *zmq;
    uv_poll_t *poll;
    /* ZeroMQ signals changes only, and a send can use the signal up: read until nothing is left,
     * and look again after sending. */
    void (*ready)(struct socket *socket);
};

void socket_open(struct socket *socket, int type, void (*ready)(struct socket *socket));
void socket_close(struct socket *socket); /* closing the last one waits briefly for what was sent */

void socket_set(struct socket *socket, int option, int value);
bool socket_can(struct socket *socket, int event); /* ZMQ_POLLIN or ZMQ_POLLOUT */

/* Neither waits. */
bool socket_send(struct socket *socket, const struct bytes *parts, size_t count);

/* A message of several parts; further ones are dropped. SCOPED(parts) parts = {0}; */
struct parts {
    size_t count;
    zmq_msg_t messages[8];
};

MUST_USE bool socket_receive(struct socket *socket, struct parts *parts);
struct bytes parts_get(struct parts *parts, size_t index); /* empty past the last */
void parts_release(struct parts *parts);
