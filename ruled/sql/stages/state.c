#include "ruled/sql/stages/feed.h"

enum { FORMAT_VERSION = 1 };

static void state_init(struct query_state *state, const struct plan *plan, int64_t now)
{
    *state = (struct query_state){plan, .history.started = now, .memories.usage = &state->usage};
    windows_init(&state->windows, plan, &state->usage, now);
}

static void state_release(struct query_state *state)
{
    watermark_release(&state->watermark);
    memories_release(&state->memories);
    windows_release(&state->windows);
    for (size_t i = 0; i < ARRAY_LEN(state->tables); i++)
        table_release(&state->tables[i]);
    arena_release(&state->scratch);
}

struct query_state *state_new(const struct plan *plan, int64_t now)
{
    struct query_state *state = NEW(query_state);
    state_init(state, plan, now);
    return state;
}

void query_state_free(struct query_state *state)
{
    if (state)
        state_release(state);
    free(state);
}

int64_t query_deadline(const struct query_state *state)
{
    return state ? windows_deadline(&state->windows) : FOREVER;
}

int64_t query_window_end(const struct query_state *state)
{
    return state->windows.closed_end;
}

bool query_closes_windows(const struct query_state *state)
{
    const struct window *window = &state->plan->window;
    return window->kind != NO_WINDOW && (window->kind != SLIDING || window->step);
}

void query_state_resume(struct query_state *state, int64_t now)
{
    if (!state->plan->event_time)
        state->windows.resumed = now + state->windows.offset;
}

bool query_state_is_full(const struct query_state *state)
{
    return state &&
           (state->usage.overflows || state->usage.bytes >= STATE_MAX_BYTES || state->watermark.is_forced ||
            MAX(state->memories.by_key.count, state->windows.partitions.count) >= STATE_MAX_GROUPS);
}

void query_state_save(const struct query_state *state, struct buffer *out)
{
    const struct history *history = &state->history;
    const int64_t numbers[] = {FORMAT_VERSION,    state->plan->print, history->started,      history->rows,
                               history->row_time, history->emissions, history->emission_time};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        sheaf_add_int(out, numbers[i]);
    if (state->plan->event_time)
        watermark_save(&state->watermark, out);
    memories_save(&state->memories, out);
    windows_save(&state->windows, out);
    for (uint32_t i = 1; i < state->plan->relation_count; i++)
        table_save(&state->tables[i], out);
}

static bool load(struct query_state *state, struct bytes bytes)
{
    SCOPED(arena) arena = {0};
    struct reader saved = {bytes, &arena};
    if (sheaf_take_int(&saved) != FORMAT_VERSION || sheaf_take_int(&saved) != state->plan->print)
        return false;
    struct history *history = &state->history;
    int64_t *numbers[] = {&history->started, &history->rows, &history->row_time, &history->emissions,
                          &history->emission_time};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        *numbers[i] = sheaf_take_int(&saved);
    if (state->plan->event_time)
        watermark_load(&state->watermark, &saved);
    memories_load(&state->memories, &saved);
    windows_load(&state->windows, &saved);
    for (uint32_t i = 1; i < state->plan->relation_count; i++)
        table_load(&state->tables[i], &state->usage, &saved);
    return !saved.failed && saved.rest.len == 0;
}

bool query_state_load(struct query_state *state, struct bytes saved)
{
    int64_t now = state->history.started;
    if (load(state, saved))
        return true;
    state_release(state);
    state_init(state, state->plan, now);
    return false;
}
