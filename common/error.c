#include "common/error.h"

#include <stdarg.h>
#include <stdio.h>

#include "common/bytes.h"

/* Messages quote users' bytes and are cut to fit, yet must stay text that JSON can hold. */
static void keep_as_text(char *message)
{
    for (struct bytes rest = bytes_of(message); rest.len;) {
        size_t len = 1;
        while ((rest.data[0] & 0x80) && len <= 4 && !bytes_are_utf8(bytes_head(rest, len)))
            len++;
        if (len > 4) {
            message[rest.data - message] = '?';
            len = 1;
        }
        rest = bytes_skip(rest, len);
    }
}

bool error_set(struct error *err, enum error_code code, const char *format, ...)
{
    struct error made = {.code = code}; /* an argument may be err->message itself */
    va_list args;
    va_start(args, format);
    vsnprintf(made.message, sizeof(made.message), format, args);
    va_end(args);
    keep_as_text(made.message);
    *err = made;
    return false;
}

bool error_prefix(struct error *err, const char *format, ...)
{
    char prefix[sizeof(err->message) / 2];
    va_list args;
    va_start(args, format);
    vsnprintf(prefix, sizeof(prefix), format, args);
    va_end(args);
    return error_set(err, err->code, "%s: %s", prefix, err->message);
}
