/* Go's text/template, with the Sprig functions that stream rules commonly use. docs/sinks.md lists them.
 * Values are escaped for where they land, as those of ${name} templates are. */
#pragma once

#include "common/landing.h"

enum go_place {
    GO_TEXT,
    GO_BODY, /* as text, unless the template is JSON */
    GO_MARKUP,
    GO_HEADER, /* here and in a tag, a missing value is empty */
    GO_TAG,
    GO_URL, /* from here on, a missing value fails */
    GO_TOPIC,
    GO_LINE, /* of line protocol */
};

struct go_template;

/* The result lies in the arena. NULL and *err on failure. */
const struct go_template *go_compile(struct arena *arena, struct bytes text, enum go_place place,
                                     struct error *err);

static inline bool go_is_template(struct bytes text)
{
    return bytes_contain(text, BYTES("{{"));
}

/* Appends the text; on failure, perhaps some of it. `time` is what `now` gives, in milliseconds. */
MUST_USE bool go_render(const struct go_template *template, struct value dot, int64_t time,
                        struct buffer *out, struct error *err);
