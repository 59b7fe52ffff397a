/* buffer: bytes that grow at the end. {0} is an empty buffer. */
#pragma once

#include "common/bytes.h"

struct buffer {
    char *data;
    size_t len, capacity;
};

void buffer_release(struct buffer *buffer); /* leaves it empty and usable */
void buffer_clear(struct buffer *buffer);   /* the same, but keeps a modest allocation for reuse */
void buffer_grow(struct buffer *buffer, size_t extra);

/* Room for `extra` more bytes. Write there, then add what was written to .len. */
static inline char *buffer_room(struct buffer *buffer, size_t extra)
{
    if (buffer->capacity - buffer->len <= extra)
        buffer_grow(buffer, extra);
    return buffer->data + buffer->len;
}

static inline void buffer_add(struct buffer *buffer, struct bytes b)
{
    if (b.len)
        memcpy(buffer_room(buffer, b.len), b.data, b.len);
    buffer->len += b.len;
}

static inline void buffer_add_char(struct buffer *buffer, char c)
{
    *buffer_room(buffer, 1) = c;
    buffer->len++;
}

/* Valid until the buffer next changes. */
static inline struct bytes buffer_bytes(const struct buffer *buffer)
{
    return (struct bytes){buffer->data ? buffer->data : "", buffer->len};
}

const char *buffer_text(struct buffer *buffer); /* the same, ending in a NUL */
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF(2);
void buffer_drop(struct buffer *buffer, size_t len); /* from the front */
