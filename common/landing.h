/* landing: how a template writes a value so that it stays a value, whatever the template's syntax. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "common/value.h"

enum landing {
    AS_TEXT,
    IN_JSON_STRING,
    AS_JSON_VALUE,
    AS_EXACT_JSON,
    IN_URL,
    IN_HEADER,
    IN_MARKUP,
    IN_LINE,
    IN_LINE_STRING
};

/* `sample` is a template's literal text, with a digit for each value. */
bool landing_is_json(struct bytes sample);
/* Where a value lands that follows this literal text of a template of JSON or of line protocol. */
enum landing landing_after(struct bytes literal, enum landing before);

/* Appends the value. An error names it as `source`. */
MUST_USE bool landing_write(enum landing landing, struct arena *arena, struct value value,
                            struct bytes source, struct buffer *out, struct error *err);
/* For all that a template with values has given. */
MUST_USE bool landing_check(enum landing landing, struct bytes output, struct error *err);
