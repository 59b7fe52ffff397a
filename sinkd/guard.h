/* guard: keeps the calls of flows away from private addresses. It judges what a name has resolved to, just
 * before each connect. */
#pragma once

#include "common/network.h"

/* One attempt to connect, which may try several addresses. Zero it first. */
struct guard {
    bool has_admitted;
    struct error refusal;
};

void guards_start(struct texts allowed); /* borrows the ranges */

MUST_USE bool guard_admits(struct guard *guard, const struct sockaddr *address);
/* Why no address was tried; NULL if one was, or if none was refused. */
const char *guard_refusal(const struct guard *guard);
