/* curve: keys, and who may join, for links over TCP. */
#pragma once

#include "common/fields.h"
#include "proto/socket.h"

/* The secret key in a file from `weir keygen`; NULL and *err if it holds none. */
const char *curve_read_key(struct arena *arena, const char *path, struct error *err);

/* Answers ZeroMQ's question whether a client's key is listed. A process has one at most. */
struct doorman {
    struct socket socket;
    struct texts keys;
};

MUST_USE bool curve_serve(struct socket *socket, struct doorman *doorman, const char *secret_key,
                          struct texts client_keys, struct error *err);
MUST_USE bool curve_join(struct socket *socket, const char *secret_key, const char *server_key,
                         struct error *err);
