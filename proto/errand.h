/* errand: a call that a flow makes. It is a row whose body is what to send and whose .message.payload is an
 * errand record.
 *
 * Its verdict comes with a reply, an object of any of: `code`, the flow's name for a failure; `is_final`, if
 * another attempt would fail alike; and of an HTTP answer `status`, `headers` and `body`. */
#pragma once

#include "proto/record.h"

enum errand_method { ERRAND_GET, ERRAND_POST, ERRAND_PUT, ERRAND_PATCH, ERRAND_DELETE, ERRAND_HEAD };

static const char *const errand_methods[] = {"GET", "POST", "PUT", "PATCH", "DELETE", "HEAD", NULL};

static inline bool errand_method_has_body(uint64_t method)
{
    return method >= ERRAND_POST && method <= ERRAND_PATCH;
}

static inline void errand_add_header(struct buffer *headers, const char *name, struct bytes value)
{
    buffer_add(headers, (struct bytes){name, strlen(name) + 1});
    buffer_add(headers, value);
    buffer_add_char(headers, '\0');
}

/* Borrows from the row. All zero if it has none. */
static inline struct errand errand_of(const struct row *row)
{
    struct bytes encoded = row->message.payload;
    struct record record;
    return record_read(&encoded, &record) && record.type == RECORD_ERRAND &&
                   record.errand.method <= ERRAND_HEAD
               ? record.errand
               : (struct errand){0};
}
