/* linger: closing a socket whose far end may still be sending. A plain close would answer that with a reset,
 * which can cost the client our last words. */
#pragma once

/* Ends our side, discards input until the far end closes or falls silent, within 30 s, and then closes. */
void linger_and_close(int fd);
