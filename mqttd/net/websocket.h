/* websocket: the server's side of RFC 6455's frames. Data passes through as it arrives, so a frame of any
 * size costs no memory. Each function appends to `out` what must be sent. */
#pragma once

#include "common/buffer.h"

struct websocket;

struct websocket *websocket_new(void);
void websocket_free(struct websocket *websocket); /* accepts NULL */

/* Replaces the *len bytes at `data` with the data that they carry. False if the connection ends after it. */
MUST_USE bool websocket_unframe(struct websocket *websocket, char *data, size_t *len, struct buffer *out);
void websocket_frame(struct buffer *out, struct bytes data);
void websocket_close(const struct websocket *websocket, struct buffer *out);
