/* Compiles a rule, runs it on one message, and gives the outcome as text. */
#pragma once

#include "ruled/sql/query.h"
#include "tests/unit/unit.h"

#define ARRIVAL 1772352900250 /* 2026-03-01T08:15:00.250Z */

static struct arena trial_arena;

static inline struct message message_of(const char *payload)
{
    return (struct message){
        .id = {1, 2},
        .time = ARRIVAL,
        .flags = 1,
        .topic = BYTES("plant/pump/4"),
        .payload = bytes_of(payload),
        .origin = {.clientid = BYTES("pump-4"), .username = BYTES("plant"), .peer = BYTES("192.0.2.7:5000")},
    };
}

static const struct source any_stream = {.name = BYTES("demo")};

static inline const struct source *find_any_stream(struct bytes name __attribute__((unused)))
{
    return &any_stream;
}

/* In the stream dialect, FROM may name anything, and the payload is the row.
 * The rows as JSON with a space between them, or "refused: why", or "failed: why". */
static inline const char *outcome_on(enum dialect dialect, const char *sql, struct message message)
{
    struct error err = {0};
    struct query_options options = {.dialect = dialect, .find_source = find_any_stream};
    AUTO(query) query = query_compile_with(bytes_of(sql), &options, &err);
    if (!query)
        return arena_printf(&trial_arena, "refused: %s", err.message);
    SCOPED(arena) arena = {0};
    struct input input = {.message = &message, .arena = &arena, .node = "weir@edge", .secret = 7};
    input.source = &any_stream;
    if (dialect == DIALECT_STREAM && !json_parse(&arena, message.payload, &input.row, &err))
        input.row = value_object(NULL, 0);
    struct value rows;
    if (!query_run(query, BYTES("r1"), &input, &rows, &err))
        return arena_printf(&trial_arena, "failed: %s", err.message);
    SCOPED(buffer) text = {0};
    EACH_ITEM(row, rows) {
        buffer_add(&text, text.len ? BYTES(" ") : BYTES(""));
        json_write(&text, *row, query_json_style(query));
    }
    return arena_copy(&trial_arena, buffer_bytes(&text)).data;
}

static inline const char *outcome(enum dialect dialect, const char *sql, const char *payload)
{
    return outcome_on(dialect, sql, message_of(payload));
}

/* One expression's value as JSON; otherwise as outcome(). */
static inline const char *value_in(enum dialect dialect, const char *expr, const char *payload)
{
    const char *row = outcome(dialect, arena_printf(&trial_arena, "SELECT %s AS v FROM '#'", expr), payload);
    return row[0] == '{' ? arena_printf(&trial_arena, "%.*s", (int)strlen(row) - 6, row + 5) : row;
}

/* An expected refusal or failure need only give some of its words: "failed: by zero". */
static inline void assert_outcome(const char *sql, const char *actual, const char *expected)
{
    bool is_error = bytes_start(bytes_of(expected), BYTES("refused: ")) ||
                    bytes_start(bytes_of(expected), BYTES("failed: "));
    bool agrees = is_error ? actual[0] == expected[0] && strstr(actual, strchr(expected, ' ') + 1)
                           : strcmp(actual, expected) == 0;
    ck_assert_msg(agrees, "%.300s\n     gave %.600s\n expected %.600s", sql, actual, expected);
}

#define assert_rows(dialect, sql, payload, expected) \
    assert_outcome(sql, outcome(DIALECT_##dialect, sql, payload), expected)
#define assert_value(expr, payload, expected) \
    assert_outcome(expr, value_in(DIALECT_PAYLOAD, expr, payload), expected)

/* `head`, then `middle` so many times, then `tail`. */
static inline const char *repeated(const char *head, const char *middle, int times, const char *tail)
{
    SCOPED(buffer) text = {0};
    buffer_add(&text, bytes_of(head));
    while (times--)
        buffer_add(&text, bytes_of(middle));
    buffer_add(&text, bytes_of(tail));
    return arena_copy(&trial_arena, buffer_bytes(&text)).data;
}
