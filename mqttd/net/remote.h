/* remote: the address of a connection's far end, in as few bytes as will hold any. */
#pragma once

#include <sys/socket.h>

#include "common/base.h"

struct remote {
    uint8_t ip[16]; /* IPv4 is mapped */
    uint16_t port;
};

struct remote_text {
    char text[56];
};

struct remote remote_of(const struct sockaddr_storage *address);
struct remote_text remote_text(const struct remote *remote); /* 192.0.2.7:50000 or [2001:db8::7]:50000 */
