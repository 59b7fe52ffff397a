#include "common/buffer.h"

#include <stdarg.h>
#include <stdio.h>

enum { SMALLEST = 64, LARGEST_KEPT = 1 * MIB };

void buffer_release(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}

void buffer_clear(struct buffer *buffer)
{
    if (buffer->capacity > LARGEST_KEPT)
        buffer_release(buffer);
    buffer->len = 0;
}

void buffer_grow(struct buffer *buffer, size_t extra)
{
    buffer->capacity = MAX(buffer->len + extra + 1, MAX(buffer->capacity * 2, SMALLEST));
    buffer->data = xrealloc(buffer->data, buffer->capacity);
}

const char *buffer_text(struct buffer *buffer)
{
    *buffer_room(buffer, 0) = '\0';
    return buffer->data;
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    va_list args, again;
    va_start(args, format);
    va_copy(again, args);
    size_t len = (size_t)vsnprintf(NULL, 0, format, args);
    vsnprintf(buffer_room(buffer, len), len + 1, format, again);
    buffer->len += len;
    va_end(again);
    va_end(args);
}

void buffer_drop(struct buffer *buffer, size_t len)
{
    buffer->len -= len;
    if (buffer->len)
        memmove(buffer->data, buffer->data + len, buffer->len);
}
