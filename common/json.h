/* json: text to values, and values to text. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "common/value.h"

/* The result lies wholly in the arena, and a NUL follows each of its strings and keys. A BOM and
 * trailing NULs are skipped, the last of a repeated key wins, and an integer past 64 bits is a float. */
MUST_USE bool json_parse(struct arena *arena, struct bytes text, struct value *out, struct error *err);

bool json_was_too_deep(const struct error *err); /* whether that is why json_parse() failed */

/* The text less the BOM and trailing NULs that json_parse() skips. */
struct bytes json_trim(struct bytes text);

enum json_style {
    JSON_PLAIN = 0,
    JSON_UNDEFINED_AS_TEXT = 1 << 0, /* "undefined" where plain has null */
    JSON_WHOLE_FLOATS_BARE = 1 << 1, /* 3 where plain has 3.0 */
};

/* Appends compact JSON. Returns false if that would not read back as the same value: a string that is not
 * UTF-8 is written as base64, and undefined, NaN and infinity as null. */
bool json_write(struct buffer *out, struct value value, enum json_style style);

/* The inside of a JSON string, without its quotes; base64 and false if the bytes are not UTF-8. */
bool json_escape(struct buffer *out, struct bytes text);

/* Plain JSON in the arena, followed by a NUL. */
struct bytes json_text(struct arena *arena, struct value value);
