#include <time.h>

#include "ruled/sql/eval.h"
#include "ruled/sql/stages/feed.h"

/* Messages from several threads may be stamped a little out of order; that is no step of the clock. */
enum { JITTER_MS = 1000 };

struct partition {
    struct bytes key;
    int64_t start;
    struct contents contents;
};

static bool hops(const struct window *window)
{
    return window->kind == TUMBLING || window->kind == HOPPING;
}

static int64_t round_down(int64_t number, int64_t step)
{
    return number - (number % step + step) % step;
}

/* The next multiple of `step`, counted from the start of the enclosing unit in local time. */
static int64_t boundary_after(const struct window *window, int64_t time, int64_t step)
{
    struct tm local = {0};
    localtime_r(&(time_t){time / SECOND_MS}, &local);
    int64_t zone = local.tm_gmtoff * SECOND_MS,
            origin = round_down(time + zone, window->enclosing_unit) - zone;
    return origin + round_down(time - origin, step) + step;
}

static void close_window(struct feed *feed, const struct contents *contents, int64_t start, int64_t end)
{
    int64_t offset = feed->state->windows.offset;
    feed->state->windows.closed_end = end - offset;
    emit_window(feed, contents, start - offset, end - offset);
}

static void add(struct contents *contents, const struct entry *entry, int64_t position, int64_t time)
{
    if (entry)
        contents_add(contents, entry, position, time);
}

static void open_hops(struct windows *windows, const struct window *window, int64_t time)
{
    windows->is_open = true;
    windows->end = boundary_after(window, time, window->step);
}

static void advance_hops(struct feed *feed, struct windows *windows, const struct window *window,
                         int64_t time)
{
    for (int empty = 0; windows->is_open && windows->end <= time;) {
        bool is_empty = contents_are_empty(&windows->contents);
        if (is_empty && windows->end <= windows->resumed)
            windows->end += round_down(MIN(time, windows->resumed) - windows->end, window->step);
        else if (is_empty && (!feed->plan->emits_empty || ++empty > WINDOW_MAX_EMPTY))
            windows->end += round_down(time - windows->end, window->step);
        else
            close_window(feed, &windows->contents, windows->end - window->length, windows->end);
        windows->end += window->step;
        contents_drop_before(&windows->contents, windows->end - window->length);
    }
}

static bool take_hop(struct feed *feed, const struct entry *entry, int64_t time)
{
    struct windows *windows = &feed->state->windows;
    const struct window *window = &feed->plan->window;
    if (!windows->is_open)
        open_hops(windows, window, time);
    int64_t pane = windows->end - window->pane;
    if (time < windows->end - window->length)
        return false;
    add(&windows->contents, entry, time >= pane ? pane : pane + round_down(time - pane, window->pane), time);
    return true;
}

static int64_t next_trigger(const struct windows *windows)
{
    int64_t time = FOREVER;
    if (windows->fired < windows->triggers.len)
        memcpy(&time, windows->triggers.data + windows->fired, sizeof(time));
    return time;
}

static void add_triggers(struct windows *windows, struct bytes times)
{
    buffer_add(&windows->triggers, times);
    windows->contents.usage->bytes += (int64_t)times.len;
}

static void forget_triggers(struct windows *windows, size_t len)
{
    windows->fired += len;
    windows->contents.usage->bytes -= (int64_t)len;
    if (windows->fired > windows->triggers.len / 2) {
        buffer_drop(&windows->triggers, windows->fired);
        windows->fired = 0;
    }
}

static void advance_slide(struct feed *feed, struct windows *windows, const struct window *window,
                          int64_t time)
{
    for (int64_t trigger; (trigger = next_trigger(windows)) <= time - window->step;) {
        contents_drop_before(&windows->contents, trigger - window->length);
        close_window(feed, &windows->contents, trigger - window->length, trigger + window->step);
        forget_triggers(windows, sizeof(trigger));
    }
    contents_drop_before(&windows->contents, MIN(time, next_trigger(windows)) - window->length);
}

static bool take_slide(struct feed *feed, const struct entry *entry, int64_t time)
{
    struct windows *windows = &feed->state->windows;
    const struct window *window = &feed->plan->window;
    bool triggers = holds(&feed->run, window->opens);
    if (triggers && window->step && feed->state->usage.bytes >= STATE_MAX_BYTES)
        fail_at_bound(&feed->run);
    if (feed->run.failed)
        return false;
    add(&windows->contents, entry, time, time);
    if (triggers && window->step)
        add_triggers(windows, (struct bytes){(const char *)&time, sizeof(time)});
    else if (triggers)
        close_window(feed, &windows->contents, time - window->length, time);
    return true;
}

/* A row may still come at exactly the gap's end, but not at the cut. */
static int64_t session_deadline(const struct windows *windows, const struct window *window)
{
    return windows->is_open ? MIN(windows->end, windows->last + window->step + 1) : FOREVER;
}

static void advance_session(struct feed *feed, struct windows *windows, const struct window *window,
                            int64_t time)
{
    if (time < session_deadline(windows, window))
        return;
    close_window(feed, &windows->contents, windows->start, MIN(windows->end, windows->last + window->step));
    contents_release(&windows->contents);
    windows->is_open = false;
}

static bool take_session(struct feed *feed, const struct entry *entry, int64_t time)
{
    struct windows *windows = &feed->state->windows;
    const struct window *window = &feed->plan->window;
    if (!windows->is_open) {
        int64_t longest = time - windows->offset + window->length - !feed->plan->event_time;
        windows->is_open = true;
        windows->start = time;
        windows->end = boundary_after(window, longest, window->length) + windows->offset;
    }
    windows->last = time;
    add(&windows->contents, entry, 0, time);
    return true;
}

static bool take_count(struct feed *feed, const struct entry *entry, int64_t time)
{
    struct windows *windows = &feed->state->windows;
    const struct window *window = &feed->plan->window;
    add(&windows->contents, entry, round_down(windows->last++, window->pane), time);
    if (windows->last % window->step != 0)
        return true;
    if (windows->last >= window->length)
        close_window(feed, &windows->contents, contents_first_time(&windows->contents, time), time);
    contents_drop_before(&windows->contents, windows->last + window->step - window->length);
    return true;
}

static int64_t partition_size(struct bytes key)
{
    return (int64_t)(sizeof(struct partition) + key.len);
}

static struct partition *open_partition(struct windows *windows, struct bytes key, int64_t time)
{
    struct partition *partition = NEW(partition);
    *partition = (struct partition){bytes_copy(key), time, {windows->contents.plan, windows->contents.usage}};
    map_add(&windows->partitions, &partition->key);
    windows->contents.usage->bytes += partition_size(key);
    return partition;
}

static void free_partition(struct partition *partition)
{
    partition->contents.usage->bytes -= partition_size(partition->key);
    contents_release(&partition->contents);
    bytes_free(partition->key);
    free(partition);
}

static void close_partition(struct feed *feed, struct partition *partition, int64_t time)
{
    close_window(feed, &partition->contents, partition->start, time);
    map_remove(&feed->state->windows.partitions, &partition->key);
    free_partition(partition);
}

static bool take_state(struct feed *feed, const struct entry *entry, int64_t time)
{
    struct windows *windows = &feed->state->windows;
    const struct window *window = &feed->plan->window;
    struct run *run = &feed->run;
    struct bytes key = key_of(run, eval_each(run, window->partition));
    struct partition *open = MAP_GET(&windows->partitions, key, partition, key);
    bool closes = open && window->closes && holds(run, window->closes);
    bool opens = (!open || !window->closes) && holds(run, window->opens);
    if (opens && !open &&
        (windows->partitions.count >= STATE_MAX_GROUPS || feed->state->usage.bytes >= STATE_MAX_BYTES))
        fail_at_bound(run);
    if (run->failed || (!open && !opens))
        return false;

    if (opens && open)
        close_partition(feed, open, time);
    if (opens)
        open = open_partition(windows, key, time);
    add(&open->contents, entry, 0, time);
    if (closes)
        close_partition(feed, open, time);
    return true;
}

static const struct {
    bool (*take)(struct feed *feed, const struct entry *entry, int64_t time); /* the entry may be NULL */
    void (*advance)(struct feed *feed, struct windows *windows, const struct window *window, int64_t time);
} kinds[WINDOW_KINDS] = {
    [TUMBLING] = {take_hop, advance_hops},
    [HOPPING] = {take_hop, advance_hops},
    [SLIDING] = {take_slide, advance_slide},
    [SESSION] = {take_session, advance_session},
    [COUNTING] = {take_count},
    [STATE] = {take_state},
};

void window_advance(struct feed *feed, int64_t time)
{
    const struct window *window = &feed->plan->window;
    if (kinds[window->kind].advance)
        kinds[window->kind].advance(feed, &feed->state->windows, window, time);
}

int64_t window_follow_feed(struct feed *feed, int64_t now)
{
    struct windows *windows = &feed->state->windows;
    const struct window *window = &feed->plan->window;
    int64_t behind = windows->clock - (now + windows->offset);
    if (behind > JITTER_MS &&
        hops(window)) /* by whole hops, so that they keep to the wall clock's multiples */
        windows->offset +=
            MAX(0, -round_down(now + windows->offset - (windows->end - window->step), window->step));
    else if (behind > JITTER_MS)
        windows->offset += behind;
    windows->clock = MAX(windows->clock, now + windows->offset);
    window_advance(feed, windows->clock);
    return windows->clock;
}

bool window_take(struct feed *feed, struct value record, int64_t time)
{
    const struct plan *plan = feed->plan;
    bool is_kept = record.type != VALUE_UNDEFINED;
    struct entry entry = is_kept && plan->folds ? entry_to_fold(&feed->run, plan, false)
                                                : (struct entry){BYTES(""), .kept = record};
    return !feed->run.failed && kinds[plan->window.kind].take(feed, is_kept ? &entry : NULL, time) && is_kept;
}

int64_t windows_deadline(const struct windows *windows)
{
    const struct plan *plan = windows->contents.plan;
    const struct window *window = &plan->window;
    int64_t due = FOREVER;
    if (hops(window) && (plan->emits_empty || !contents_are_empty(&windows->contents)))
        due = windows->end;
    else if (window->kind == SESSION)
        due = session_deadline(windows, window);
    else if (next_trigger(windows) != FOREVER)
        due = next_trigger(windows) + window->step;
    return plan->event_time || due == FOREVER ? FOREVER : due - windows->offset;
}

void windows_init(struct windows *windows, const struct plan *plan, struct usage *usage, int64_t now)
{
    *windows = (struct windows){.clock = now, .contents = {plan, usage}};
    if (hops(&plan->window) && !plan->event_time)
        open_hops(windows, &plan->window, now);
}

void windows_release(struct windows *windows)
{
    MAP_EACH(partition, &windows->partitions, partition, key)
        free_partition(partition);
    map_release(&windows->partitions);
    forget_triggers(windows, windows->triggers.len - windows->fired);
    buffer_release(&windows->triggers);
    contents_release(&windows->contents);
    windows->is_open = false;
}

void windows_save(const struct windows *windows, struct buffer *out)
{
    const int64_t numbers[] = {windows->clock, windows->offset, windows->is_open, windows->start,
                               windows->end,   windows->last,   windows->resumed};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
        sheaf_add_int(out, numbers[i]);
    sheaf_add(out, value_string(bytes_skip(buffer_bytes(&windows->triggers), windows->fired)));
    contents_save(&windows->contents, out);
    sheaf_add_int(out, windows->partitions.count);
    MAP_EACH(partition, &windows->partitions, partition, key) {
        sheaf_add(out, value_string(partition->key));
        sheaf_add_int(out, partition->start);
        contents_save(&partition->contents, out);
    }
}

void windows_load(struct windows *windows, struct reader *saved)
{
    windows->clock = sheaf_take_int(saved);
    windows->offset = sheaf_take_int(saved);
    windows->is_open = sheaf_take_int(saved);
    windows->start = sheaf_take_int(saved);
    windows->end = sheaf_take_int(saved);
    windows->last = sheaf_take_int(saved);
    windows->resumed = sheaf_take_int(saved);
    add_triggers(windows, sheaf_take_bytes(saved));
    contents_load(&windows->contents, saved);
    EACH_SAVED(saved) {
        struct bytes key = sheaf_take_bytes(saved);
        contents_load(&open_partition(windows, key, sheaf_take_int(saved))->contents, saved);
    }
}
