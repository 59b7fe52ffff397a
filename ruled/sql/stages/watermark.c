#include "common/clock.h"
#include "ruled/sql/stages/feed.h"

/* How far a timestamp may leap: ahead of the clock, and while it is still in the past. */
enum { LEAP_AHEAD_MS = 10 * MINUTE_MS, LEAP_IN_PAST_MS = 6 * HOUR_MS };

#define LAST_TIME 253402300799999 /* the end of the year 9999 */

struct held {
    int64_t time, arrival_order;
    size_t len;
    char sheaf[]; /* of the record */
};

static struct held *held_new(struct value record, int64_t time, int64_t arrival_order)
{
    struct buffer *sheaf = text_begin();
    sheaf_add(sheaf, record);
    struct held *held = xmalloc(sizeof(*held) + sheaf->len);
    *held = (struct held){time, arrival_order, sheaf->len};
    memcpy(held->sheaf, sheaf->data, sheaf->len);
    return held;
}

/* Frees it, and gives its record in the arena. */
static struct value unhold(struct held *held, struct arena *arena)
{
    struct reader reader = {arena_copy(arena, (struct bytes){held->sheaf, held->len}), arena};
    free(held);
    return sheaf_take(&reader);
}

static bool precedes(const struct held *a, const struct held *b)
{
    return a->time != b->time ? a->time < b->time : a->arrival_order < b->arrival_order;
}

static void push(struct watermark *mark, struct held *held)
{
    size_t at = mark->heap.count;
    VECTOR_ADD(&mark->heap, held);
    for (; at && precedes(held, mark->heap.items[(at - 1) / 2]); at = (at - 1) / 2)
        mark->heap.items[at] = mark->heap.items[(at - 1) / 2];
    mark->heap.items[at] = held;
    mark->held_bytes += (int64_t)(sizeof(*held) + held->len);
}

static struct held *pop(struct watermark *mark)
{
    struct held **items = mark->heap.items, *first = items[0], *last = items[--mark->heap.count];
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < mark->heap.count; at = child) {
        child += child + 1 < mark->heap.count && precedes(items[child + 1], items[child]);
        if (!precedes(items[child], last))
            break;
        items[at] = items[child];
    }
    items[at] = last;
    mark->held_bytes -= (int64_t)(sizeof(*first) + first->len);
    return first;
}

static bool pass(struct feed *feed, struct value record, int64_t time)
{
    window_advance(feed, time);
    return feed_record(feed, record, time);
}

static int64_t slowest_stream(const struct plan *plan, const struct watermark *mark)
{
    int64_t slowest = INT64_MAX;
    for (uint32_t i = 0; i < plan->relation_count; i++)
        if (is_stream(&plan->relations[i]) && plan->relations[i].home == i)
            slowest = MIN(slowest, mark->streams[i].highest);
    return slowest;
}

static bool admit_record(struct feed *feed, struct stream_time *stream, struct value record, int64_t time)
{
    struct watermark *mark = &feed->state->watermark;
    int64_t lead = time - feed->run.input->message->time;
    stream->lead = stream->accepted++ ? MAX(stream->lead, lead) : lead;
    stream->highest = MAX(stream->highest, time);
    stream->trusted = MAX(stream->trusted, time);
    int64_t reached = slowest_stream(feed->plan, mark) - feed->plan->late_tolerance_ms;
    mark->time = MAX(mark->time, reached);
    mark->is_forced &= reached < mark->time;
    if (time == mark->time && mark->heap.count == 0)
        return pass(feed, record, time);

    push(mark, held_new(record, time, mark->arrivals++));
    while (mark->heap.count &&
           (mark->heap.items[0]->time <= mark->time || mark->held_bytes > STATE_MAX_HELD)) {
        struct held *first = pop(mark);
        int64_t its_time = first->time;
        mark->is_forced |= its_time > mark->time;
        mark->time = MAX(mark->time, its_time);
        pass(feed, unhold(first, feed->run.arena), its_time);
    }
    window_advance(feed, mark->time);
    return true;
}

static bool reject(struct feed *feed, int64_t time, const char *reason, int64_t reference)
{
    feed->run.at = NULL;
    fail(&feed->run, "the row's time, %s, is %s %s", clock_rfc3339(time).text, reason,
         clock_rfc3339(reference).text);
    return feed_settle(feed);
}

static bool reject_late(struct feed *feed, int64_t time)
{
    return reject(feed, time, "late: the watermark is at", feed->state->watermark.time);
}

static void reject_suspects(struct feed *feed, struct stream_time *stream)
{
    for (uint32_t i = 0; i < stream->suspect_count; i++) {
        int64_t time = stream->suspects[i]->time;
        free(stream->suspects[i]);
        if (time < feed->state->watermark.time)
            reject_late(feed, time);
        else
            reject(feed, time, "far ahead of the other rows, which are at",
                   stream->accepted ? stream->highest : feed->run.input->message->time);
    }
    stream->suspect_count = 0;
}

static bool is_ahead_of_the_clock(const struct feed *feed, int64_t time)
{
    return time > feed->run.input->message->time + LEAP_AHEAD_MS;
}

static int64_t longest_leap(const struct feed *feed, int64_t to)
{
    return is_ahead_of_the_clock(feed, to) ? LEAP_AHEAD_MS : LEAP_IN_PAST_MS + 2 * feed->plan->window.length;
}

/* After a pause, a stream may be ahead by as much as feed time is. */
static bool is_far_ahead(const struct feed *feed, const struct stream_time *stream, int64_t time)
{
    int64_t expected = MAX(stream->trusted, feed->run.input->message->time + stream->lead);
    return time - expected > longest_leap(feed, time);
}

/* Whether it may be the watermark that is wrong: it rests on a row or two, or has leapt past the clock. */
static bool casts_doubt(const struct feed *feed, const struct stream_time *stream, int64_t time)
{
    int64_t mark = feed->state->watermark.time;
    bool leapt_too_far =
        stream->has_leapt && is_ahead_of_the_clock(feed, mark) && !is_ahead_of_the_clock(feed, time);
    return mark - time > longest_leap(feed, mark) && (stream->accepted < WITNESSES || leapt_too_far);
}

static void start_over(struct feed *feed, int64_t time)
{
    reject(feed, feed->state->watermark.time, "far ahead, so its open window is dropped; the rows are at",
           time);
    windows_release(&feed->state->windows);
    watermark_release(&feed->state->watermark);
}

static void believe_suspects(struct feed *feed, struct stream_time *stream)
{
    struct stream_time before = *stream;
    stream->suspect_count = 0;
    int64_t earliest = INT64_MAX;
    for (int i = 0; i < WITNESSES; i++)
        earliest = MIN(earliest, before.suspects[i]->time);
    if (earliest < feed->state->watermark.time)
        start_over(feed, earliest);
    else
        stream->has_leapt = true;
    stream->trusted = earliest;
    for (int i = 0; i < WITNESSES; i++) {
        int64_t time = before.suspects[i]->time;
        watermark_offer(feed, unhold(before.suspects[i], feed->run.arena), time);
    }
}

static bool suspect(struct feed *feed, struct stream_time *stream, struct value record, int64_t time)
{
    int64_t mark = feed->state->watermark.time;
    if (stream->suspect_count && (stream->suspects[0]->time < mark) != (time < mark))
        reject_suspects(feed, stream);
    stream->suspects[stream->suspect_count++] = held_new(record, time, 0);
    if (stream->suspect_count == WITNESSES)
        believe_suspects(feed, stream);
    return true;
}

bool watermark_offer(struct feed *feed, struct value record, int64_t time)
{
    struct watermark *mark = &feed->state->watermark;
    struct stream_time *stream = &mark->streams[record.items[HOME_CELL].integer];
    if (time <= 0 || time > LAST_TIME) {
        feed->run.at = NULL;
        fail(&feed->run, time ? "the row's timestamp is not in milliseconds between 1970 and 9999"
                              : "the row has no timestamp");
        return false;
    }
    if (time < mark->time)
        return casts_doubt(feed, stream, time) ? suspect(feed, stream, record, time)
                                               : reject_late(feed, time);
    if (is_far_ahead(feed, stream, time))
        return suspect(feed, stream, record, time);
    reject_suspects(feed, stream);
    return admit_record(feed, stream, record, time);
}

void watermark_release(struct watermark *mark)
{
    VECTOR_EACH(held, &mark->heap)
        free(*held);
    free(mark->heap.items);
    for (const struct stream_time *stream = mark->streams; stream < mark->streams + SQL_MAX_RELATIONS;
         stream++)
        for (uint32_t i = 0; i < stream->suspect_count; i++)
            free(stream->suspects[i]);
    *mark = (struct watermark){0};
}

static void save_held(struct held *const *all, uint32_t count, struct buffer *out)
{
    sheaf_add_int(out, count);
    for (uint32_t i = 0; i < count; i++) {
        sheaf_add_int(out, all[i]->time);
        sheaf_add_int(out, all[i]->arrival_order);
        buffer_add(out, (struct bytes){all[i]->sheaf, all[i]->len});
    }
}

static struct held *load_held(struct reader *saved)
{
    int64_t time = sheaf_take_int(saved), arrival_order = sheaf_take_int(saved);
    return held_new(sheaf_take(saved), time, arrival_order);
}

void watermark_save(const struct watermark *mark, struct buffer *out)
{
    sheaf_add_int(out, mark->time);
    sheaf_add_int(out, mark->arrivals);
    sheaf_add_int(out, mark->is_forced);
    save_held(mark->heap.items, mark->heap.count, out);
    for (const struct stream_time *stream = mark->streams; stream < mark->streams + SQL_MAX_RELATIONS;
         stream++) {
        const int64_t numbers[] = {stream->highest, stream->trusted, stream->lead, stream->accepted,
                                   stream->has_leapt};
        for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
            sheaf_add_int(out, numbers[i]);
        save_held(stream->suspects, stream->suspect_count, out);
    }
}

void watermark_load(struct watermark *mark, struct reader *saved)
{
    mark->time = sheaf_take_int(saved);
    mark->arrivals = sheaf_take_int(saved);
    mark->is_forced = sheaf_take_int(saved);
    EACH_SAVED(saved)
        push(mark, load_held(saved));
    for (struct stream_time *stream = mark->streams; stream < mark->streams + SQL_MAX_RELATIONS; stream++) {
        stream->highest = sheaf_take_int(saved);
        stream->trusted = sheaf_take_int(saved);
        stream->lead = sheaf_take_int(saved);
        stream->accepted = sheaf_take_int(saved);
        stream->has_leapt = sheaf_take_int(saved);
        EACH_SAVED(saved) {
            stream->suspects[stream->suspect_count++] = load_held(saved);
            saved->failed |= stream->suspect_count == WITNESSES;
        }
    }
}
