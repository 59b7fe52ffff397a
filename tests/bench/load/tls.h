/* tls: the client's side of TLS, on memory, so that the socket is used just as it is without. */
#pragma once

#include <openssl/types.h>
#include <stddef.h>

/* Waits for the handshake on a blocking socket. Any certificate will do. The result lives until exit. */
SSL *tls_connect(int fd);

/* Both replace *size. The result is lent until the next call of the same function. */
const char *tls_seal(SSL *tls, const void *plain, size_t *size);
const char *tls_open(SSL *tls, const void *records, size_t *size); /* at most 128 KiB of them */
