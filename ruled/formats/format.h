/* format: payloads to rows, and rows to payloads. docs/formats.md describes each format. */
#pragma once

#include "common/json.h"

/* Text that is NULL or empty takes the default. */
struct format_settings {
    const char *name;      /* json (the default), delimited, binary, protobuf or custom, in any case */
    const char *schema_id; /* protobuf: "schema.Message"; custom: the schema's name */
    const char *delimiter; /* delimited: a comma by default */
    bool has_header;       /* delimited: each payload starts with a record of names */
    struct value fields; /* an array of names, or undefined. delimited: the columns; binary: the one column */
};

struct format;

/* The result lies in the arena, with a copy of the settings. It follows its schema when that is replaced.
 * NULL and *err for settings that will not do, or a schema that is not there. */
const struct format *format_open(struct arena *arena, const struct format_settings *settings,
                                 struct error *err);

/* Whether its schema is still there, with the message that it names. */
MUST_USE bool format_check(const struct format *format, struct error *err);

/* An array of objects, which lies in the arena, the payload and the format. `delimited` gives only strings.
 */
MUST_USE bool format_decode(const struct format *format, struct arena *arena, struct bytes payload,
                            struct value *rows, struct error *err);

/* Appends one row, or an array of rows. After a failure the buffer is as it was. */
MUST_USE bool format_encode(const struct format *format, struct value value, struct buffer *out,
                            struct error *err);

/* The columns that a protobuf message gives its stream, as an object of name: type text, such as
 * "ARRAY(BIGINT)". Undefined for other formats. */
struct value format_columns(const struct format *format, struct arena *arena);
