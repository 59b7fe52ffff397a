/* tls: a listener's certificates, and the records of its connections. */
#pragma once

#include <openssl/ssl.h>

#include "common/buffer.h"
#include "common/settings.h"

enum { TLS_RECORD_SIZE = SSL3_RT_MAX_PLAIN_LENGTH };

/* Reads the listener's files. The caller owns the result. An error starts with the key at fault. */
SSL_CTX *tls_context_new(const struct listener_settings *settings, struct error *err);

const char *tls_failure(void);              /* why this thread's last call failed; forgets it */
char *tls_certificate_name(const SSL *tls); /* the verified common name, on the heap, or NULL */

/* After its handshake on the socket, a connection works on memory, so that any number of records take one
 * system call. These are for the loop's thread; each appends to `out` what must be sent. */
void tls_leave_socket(SSL *tls);
void tls_seal(SSL *tls, struct bytes plain, struct buffer *out);
/* *len is the room at `into`, at least TLS_RECORD_SIZE more than `records`, and becomes the length of the
 * text. False if the connection ends after that text. */
MUST_USE bool tls_open(SSL *tls, struct bytes records, char *into, size_t *len, struct buffer *out);
void tls_close(SSL *tls, struct buffer *out);
