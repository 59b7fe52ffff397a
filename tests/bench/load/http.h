/* http: a keep-alive HTTP/1.1 receiver that answers every request with 200. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* Is lent each body, or each object of a body that is a JSON array. */
typedef void (*http_row_handler)(const char *row, size_t size, int64_t time);

/* Serves the listening socket from connections_poll(). Call it once. */
void http_serve(int fd, http_row_handler handler);
