/* upgrade: the HTTP request that opens a WebSocket. */
#pragma once

#include "common/buffer.h"

/* Appends the answer to a whole request. Returns NULL if that opens the WebSocket, or else why not.
 * A NULL `path` allows any. */
const char *upgrade_answer(struct bytes request, const char *path, struct buffer *answer);
