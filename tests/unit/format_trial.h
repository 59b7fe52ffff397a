/* Runs a format one way, and gives the outcome as text. */
#pragma once

#include "ruled/formats/format.h"
#include "tests/unit/unit.h"

static struct arena format_arena;

static inline struct value parsed(const char *json)
{
    struct value value;
    struct error err;
    ck_assert_msg(json_parse(&format_arena, bytes_of(json), &value, &err), "%s: %s", json, err.message);
    return value;
}

static inline struct bytes failure(const struct error *err)
{
    return bytes_of(arena_printf(&format_arena, "failed: %s", err->message));
}

/* The rows as JSON, or "failed: why". */
static inline struct bytes decoded(struct format_settings settings, struct bytes payload)
{
    struct error err;
    struct value rows;
    const struct format *format = format_open(&format_arena, &settings, &err);
    return format && format_decode(format, &format_arena, payload, &rows, &err)
               ? json_text(&format_arena, rows)
               : failure(&err);
}

static inline struct bytes encoded(struct format_settings settings, const char *json)
{
    struct error err;
    SCOPED(buffer) out = {0};
    const struct format *format = format_open(&format_arena, &settings, &err);
    return format && format_encode(format, parsed(json), &out, &err)
               ? arena_copy(&format_arena, buffer_bytes(&out))
               : failure(&err);
}

static inline void assert_fails(struct bytes outcome, const char *words)
{
    ck_assert_msg(bytes_start(outcome, BYTES("failed: ")) && bytes_contain(outcome, bytes_of(words)),
                  "got %.*s, not a failure with \"%s\"", SHOW(bytes_head(outcome, 600)), words);
}
