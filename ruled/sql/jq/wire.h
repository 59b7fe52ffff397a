/* wire: what ruled and weir-jq say to each other. They take turns on a socket, which is weir-jq's input. */
#pragma once

#include <errno.h>
#include <sys/socket.h>

#include "common/base.h"

enum {
    JQ_MAX_MS = 1000, /* of processor time, to compile a program and again to run it */
    JQ_MAX_MEMORY = 512 * MIB,
    JQ_MAX_OUTPUT = 16 * MIB,
};

#define JQ_TOO_SLOW "the program ran for more than %u ms"

/* The program and the input, as JSON text, follow it. weir-jq may die of SIGPROF when the time is up. */
struct jq_request {
    uint32_t program_len, input_len;
    uint32_t ms; /* 0 only compiles the program */
};

/* A JSON array of the outputs follows it, or why there are none. */
struct jq_reply {
    uint32_t failed, len;
    uint32_t microseconds;
};

/* Sends or receives all of it. */
static inline bool jq_transfer(int socket, void *data, size_t len, bool sends)
{
    for (char *at = data, *end = at + len; at < end;) {
        size_t left = (size_t)(end - at);
        ssize_t moved = sends ? send(socket, at, left, MSG_NOSIGNAL) : recv(socket, at, left, 0);
        if (moved == 0 || (moved < 0 && errno != EINTR))
            return false;
        at += MAX(moved, 0);
    }
    return true;
}
