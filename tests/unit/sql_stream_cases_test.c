/* The cases in tests/cases/stream-sql.jsonl, as far as SQL has a part in them. */
#include <stdio.h>

#include "common/file.h"
#include "common/topic.h"
#include "tests/unit/stream_trial.h"

static struct stream {
    struct source source;
    const char *topic;
    struct value defaults;
} streams[4];
static size_t stream_count;

static struct bytes between(const char *text, const char *before, const char *after)
{
    const char *start = strstr(text, before) + strlen(before);
    return arena_copy(&trial_arena, (struct bytes){start, (size_t)(strstr(start, after) - start)});
}

/* The cases' columns are all plain: `name TYPE [DEFAULT literal]`. */
static void declare(struct stream *stream, const char *sql)
{
    *stream = (struct stream){{between(sql, "STREAM ", " ")}, between(sql, "DATASOURCE=\"", "\"").data};
    struct builder columns = builder_object(&trial_arena), defaults = builder_object(&trial_arena);
    for (struct bytes rest = between(sql, "(", ") WITH"); rest.len;) {
        struct bytes column = bytes_trim(bytes_cut(&rest, ',')), name = bytes_cut(&column, ' ');
        builder_append(&columns, name, value_string(bytes_cut(&column, ' ')));
        if (bytes_is(bytes_cut(&column, ' '), "DEFAULT"))
            builder_append(&defaults, name, json_of(arena_copy(&trial_arena, column).data));
    }
    stream->source.columns = columns.value.len ? columns.value : UNDEFINED;
    stream->defaults = defaults.value;
}

static const struct source *find_source(struct bytes name)
{
    for (size_t i = 0; i < stream_count; i++)
        if (bytes_equal(streams[i].source.name, name))
            return &streams[i].source;
    return NULL;
}

/* A stream with defaults is a strict one: it refuses a row that still lacks a column. */
static void publish(struct stream_trial *trial, const char *topic, struct value row)
{
    const struct stream *stream = streams;
    while (!topic_matches(bytes_of(stream->topic), bytes_of(topic)))
        if (++stream == streams + stream_count)
            return;
    EACH_MEMBER(column, stream->defaults)
        if (value_find(row, column->key).type == VALUE_UNDEFINED)
            row = value_with(&trial_arena, row, arena_copy(&trial_arena, column->key).data, column->value);
    if (!stream->defaults.len || row.len == stream->source.columns.len)
        trial_feed(trial, &stream->source, topic, row);
}

static bool passes(struct value given, bool reloads)
{
    stream_count = 0;
    EACH_ITEM(sql, value_get(given, "streams"))
        declare(&streams[stream_count++], sql->chars);
    struct value options = value_get(given, "options");
    SCOPED(stream_trial) trial =
        trial_start(value_get(given, "sql").chars,
                    (struct query_options){DIALECT_STREAM, value_is_true(value_get(options, "isEventTime")),
                                           value_is_true(value_get(options, "sendNilField")),
                                           value_get(options, "lateTolerance").integer, find_source},
                    ARRIVAL);
    trial.reloads = reloads;
    EACH_ITEM(input, value_get(given, "input"))
        publish(&trial, value_get(*input, "topic").chars, value_get(*input, "payload"));

    struct builder sent = builder_array(&trial_arena);
    EACH_ITEM(emission, trial.emissions.value)
        if (emission->type == VALUE_ARRAY)
            builder_add(&sent, *emission);
    if (is_alike(json_of(json_in_style(sent.value, JSON_PLAIN)), value_get(given, "expect")))
        return true;
    printf("%s\n     gave %s\n expected %s\n", value_get(given, "id").chars,
           json_in_style(trial.emissions.value, JSON_PLAIN),
           json_in_style(value_get(given, "expect"), JSON_PLAIN));
    return false;
}

static void run_cases(bool reloads)
{
    setenv("TZ", "UTC", true);
    struct bytes rest;
    struct error err = {0};
    ck_assert_msg(file_read(&trial_arena, SOURCE_ROOT "/tests/cases/stream-sql.jsonl", &rest, &err), "%s",
                  err.message);
    int count = 0, failures = 0;
    for (; rest.len; count++)
        failures += !passes(json_of(arena_copy(&trial_arena, bytes_cut(&rest, '\n')).data), reloads);
    fflush(stdout);
    ck_assert_int_eq(failures, 0);
    ck_assert_int_eq(count, 130);
}

START_TEST(the_cases_give_their_rows)
{
    run_cases(false);
}
END_TEST

START_TEST(they_do_so_with_the_state_saved_and_loaded_after_each_input)
{
    run_cases(true);
}
END_TEST

RUN_TESTS(the_cases_give_their_rows, they_do_so_with_the_state_saved_and_loaded_after_each_input)
