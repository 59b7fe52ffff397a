/* Feeds a query with state, and gathers what it emits. */
#pragma once

#include "tests/unit/sql_trial.h"

struct stream_trial {
    struct query *query;
    struct query_state *state;
    int64_t now;
    bool reloads;             /* its state is saved and loaded after each step */
    struct builder emissions; /* arrays of rows, and errors as strings */
    struct arena arena;
};

static inline void stream_trial_release(struct stream_trial *trial)
{
    query_state_free(trial->state);
    query_free(trial->query);
    arena_release(&trial->arena);
}

static inline struct value json_of(const char *text)
{
    struct value value;
    struct error err = {0};
    if (!json_parse(&trial_arena, bytes_of(text), &value, &err))
        ck_abort_msg("%s: %s", text, err.message);
    return value;
}

static inline const char *json_in_style(struct value value, enum json_style style)
{
    SCOPED(buffer) text = {0};
    json_write(&text, value, style);
    return arena_copy(&trial_arena, buffer_bytes(&text)).data;
}

static inline struct stream_trial trial_start(const char *sql, struct query_options options, int64_t now)
{
    struct error err = {0};
    struct query *query = query_compile_with(bytes_of(sql), &options, &err);
    ck_assert_msg(query, "%s: %s", sql, err.message);
    return (struct stream_trial){query, query_state_new(query, now), now, false, builder_array(&trial_arena)};
}

static inline void note_emission(void *context, struct value rows, const struct error *err)
{
    struct stream_trial *trial = context;
    builder_add(&trial->emissions, value_copy(&trial_arena, err ? value_text(err->message) : rows));
}

static inline void end_step(struct stream_trial *trial)
{
    arena_reset(&trial->arena);
    if (!trial->reloads || !trial->state)
        return;
    SCOPED(buffer) saved = {0};
    query_state_save(trial->state, &saved);
    query_state_free(trial->state);
    trial->state = query_state_new(trial->query, 1);
    if (!query_state_load(trial->state, buffer_bytes(&saved)))
        ck_abort_msg("the state does not load");
}

/* A row's event time is its `ts`. The source is NULL for a topic rule. */
static inline bool trial_feed(struct stream_trial *trial, const struct source *source, const char *topic,
                              struct value row)
{
    struct message message = message_of(json_text(&trial->arena, row).data);
    message.topic = bytes_of(topic);
    message.time = trial->now;
    struct input input = {&message, &trial->arena, .source = source, .row = value_copy(&trial->arena, row),
                          .event_time = value_get(row, "ts").integer};
    bool is_taken = query_feed(trial->query, trial->state, BYTES("r1"), &input, note_emission, trial);
    end_step(trial);
    return is_taken;
}

static inline void trial_tick(struct stream_trial *trial, int64_t now)
{
    struct message tick = {.time = trial->now = now};
    struct input input = {&tick, &trial->arena};
    query_advance(trial->query, trial->state, BYTES("r1"), &input, note_emission, trial);
    end_step(trial);
}

/* Keys may come in any order, and numbers go by value, but for their last digits. */
static inline bool is_alike(struct value got, struct value wanted)
{
    if (value_is_number(got) && value_is_number(wanted)) {
        double a = got.type == VALUE_FLOAT ? got.real : (double)got.integer;
        double b = wanted.type == VALUE_FLOAT ? wanted.real : (double)wanted.integer;
        bool are_whole = got.type != VALUE_FLOAT && wanted.type != VALUE_FLOAT;
        return are_whole ? got.integer == wanted.integer
                         : __builtin_fabs(a - b) <= 1e-9 * MAX(__builtin_fabs(b), 1);
    }
    if (!value_is_set(got) || got.type != wanted.type || got.len != wanted.len)
        return !value_is_set(got) && wanted.type == VALUE_NULL;
    bool alike = got.type == VALUE_BOOL ? got.boolean == wanted.boolean
                                        : bytes_equal(value_bytes(got), value_bytes(wanted));
    EACH_ITEM(item, got)
        alike = alike && is_alike(*item, wanted.items[item - got.items]);
    EACH_MEMBER(member, got)
        alike = alike && is_alike(member->value, value_find(wanted, member->key));
    return alike;
}
