/* network: ranges of IP addresses, written "10.0.0.0/8", "fd00::/8" or as one address. */
#pragma once

#include <sys/socket.h>

#include "common/fields.h"

MUST_USE bool network_check(struct bytes text, struct error *err); /* for a field's .check */

/* Both judge an IPv6 address that only wraps an IPv4 one, as ::ffff:10.0.0.1 does, by the latter. */
bool networks_hold(struct texts ranges, const struct sockaddr *address);
bool network_is_public(const struct sockaddr *address);
