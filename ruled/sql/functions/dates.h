/* dates: instants as text and back, by formats of %Y %m %d %H %M %S, %3N %6N %N, and %z %:z %::z. */
#pragma once

#include "common/buffer.h"

enum { NANOSECONDS = 1000000000 };

struct instant {
    int64_t seconds; /* since 1970 */
    int32_t nanoseconds;
};

struct zone {
    bool is_local;
    int32_t offset; /* otherwise: seconds east of UTC */
};

/* Z, local, +05, +05:30, +0530 or +05:30:10. */
MUST_USE bool zone_parse(struct bytes text, struct zone *out);
int32_t zone_offset(struct zone zone, int64_t at_seconds);

/* False outside the years 0 to 9999. What is no directive is copied. */
MUST_USE bool date_write(struct buffer *out, struct bytes format, struct instant instant, struct zone zone);

/* False unless all of the text fits the format and names a day that exists. A zone in the text wins. */
MUST_USE bool date_read(struct bytes text, struct bytes format, struct zone zone, struct instant *out);
