/* line_protocol: writes points as InfluxDB and its kin read them. Whatever the names and values hold, a point
 * is one line that every one of those servers reads alike, or it is refused. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "common/value.h"

enum line_type {
    LINE_AS_IS, /* but every number is a float, so that 20 and 20.5 fit one field */
    LINE_FLOAT,
    LINE_INTEGER,
    LINE_UNSIGNED,
    LINE_BOOLEAN,
    LINE_STRING,
};

enum { NS_IN_MS = 1000000 };

enum precision { PRECISION_MS, PRECISION_NS, PRECISION_US, PRECISION_S };

extern const char *const precision_names[]; /* for a field's .choices */

/* One point being appended to a buffer: begin, tags, fields, end. A call that fails takes the whole point
 * back out. A tag or field without a value is left out, and so is an empty tag. */
struct line {
    struct buffer *out;
    size_t start;
    bool has_fields;
};

MUST_USE bool line_begin(struct line *line, struct buffer *out, struct bytes measurement, struct error *err);
MUST_USE bool line_tag(struct line *line, struct bytes key, struct value value, struct error *err);
/* Text that holds a number or a boolean serves for those types. An array or an object is a string of JSON. */
MUST_USE bool line_field(struct line *line, struct bytes key, struct value value, enum line_type type,
                         struct error *err);
MUST_USE bool line_end(struct line *line, int64_t time_ns, struct error *err); /* adds the newline */

/* A point's own time, a number of `unit` since 1970 or text that holds one, in nanoseconds. */
MUST_USE bool line_time(struct value time, enum precision unit, int64_t *ns, struct error *err);

/* For the next of several points that came as one row: another time in the same millisecond, far from those
 * of the rows around it. */
int64_t line_next_time(int64_t ns);

/* For templates that write lines as text: appends a value within a string's quotes, or outside any. An error
 * names it as `source`. */
MUST_USE bool line_escape(struct buffer *out, struct bytes text, bool in_string, struct bytes source,
                          struct error *err);
