/* line_template: line protocol with ${name} placeholders, as in `temp,id=${id} c=${c},n=${n}i ${time}`.
 * It is taken apart before any value goes in, so a value is never more than the one part that it stands for.
 * A placeholder in place of a field, as in `temp ${.}`, makes a field of each member of an object. */
#pragma once

#include "common/line_protocol.h"
#include "common/template.h"

struct line_template;

/* One or more lines. The result lies in the arena; or NULL and *err. */
const struct line_template *line_template_compile(struct arena *arena, struct bytes text, struct error *err);

/* What the times in lines are counted in, and the time of a point that has none. */
struct line_clock {
    enum precision unit;
    int64_t usual_ns;
};

/* Both append whole lines, timed in nanoseconds. On failure some may have been appended. */
MUST_USE bool line_template_render(const struct line_template *template, const struct scope *scope,
                                   struct line_clock clock, struct buffer *out, struct error *err);
/* Checks and times text that is line protocol already. */
MUST_USE bool lines_rewrite(struct arena *arena, struct bytes text, struct line_clock clock,
                            struct buffer *out, struct error *err);

/* Adds a field for each member of an object, or else one field named "value". */
MUST_USE bool line_spread(struct line *line, struct value columns, struct error *err);
