/* error: why something failed, in words that tell the user what to change.
 * The edge that replies or logs reports it, once. */
#pragma once

#include "common/base.h"

enum error_code {
    ERR_NONE,
    ERR_INVALID,     /* the input is wrong */
    ERR_NOT_FOUND,   /* it names something that does not exist */
    ERR_EXISTS,      /* it would create something that does */
    ERR_CONFLICT,    /* it was made for another state than the present one */
    ERR_DENIED,      /* the caller may not do this */
    ERR_UNAVAILABLE, /* a daemon or a target cannot be reached; try again */
    ERR_FULL,        /* there is no room on disk */
    ERR_DAMAGED,     /* stored data cannot be read */
    ERR_SYSTEM,      /* the operating system or a library refused */
};

struct error {
    enum error_code code;
    char message[508];
};

/* Both return false, so that `return error_set(...)` ends a failing function. */
bool error_set(struct error *err, enum error_code code, const char *format, ...) PRINTF(3);
bool error_prefix(struct error *err, const char *format, ...) PRINTF(2); /* gives "prefix: message" */
