/* Random rows through each kind of window and join, against a model that keeps every row and searches. */
#include "tests/unit/dice.h"
#include "tests/unit/stream_trial.h"

#define T0 1772352900000
enum { ROWS = 120, KEYS = 4, SEEDS = 12, TOLERANCE = 7, FLUSH = 1000 };

struct row {
    int64_t time, key, v, stream; /* the time counts from T0; v is distinct, and the key 0 is null */
};

struct model {
    struct row rows[ROWS]; /* those that were not late, in the order of time */
    size_t count, late;
    struct builder expected;
    void (*close)(struct model *model, size_t first, size_t end);
    const char *join;
};

static const struct source sources[] = {{BYTES("a")}, {BYTES("b")}};

static const struct source *find_source(struct bytes name)
{
    return &sources[bytes_is(name, "b")];
}

static struct value key_value(int64_t key)
{
    return key ? value_int(key) : UNDEFINED;
}

static void send_row(struct stream_trial *trial, struct row row)
{
    trial_feed(trial, &sources[row.stream], "t",
               OBJECT(&trial_arena, {"ts", value_int(T0 + row.time)}, {"k", key_value(row.key)},
                      {"v", value_int(row.v)},
                      {"s", value_text(arena_printf(&trial_arena, "%06d", (int)row.v))}));
}

static void play(struct model *model, struct stream_trial *trial, uint64_t seed, size_t streams,
                 int64_t disorder)
{
    struct dice dice = {seed};
    int64_t clock = 100, highest[2] = {0};
    for (int64_t i = 0; i < ROWS; i++) {
        clock += (int64_t)dice_below(&dice, dice_below(&dice, 12) ? 4 : 40);
        struct row row = {clock - (int64_t)dice_below(&dice, (size_t)disorder + 1),
                          (int64_t)dice_below(&dice, KEYS), (int64_t)dice_below(&dice, 100) * ROWS + i,
                          (int64_t)dice_below(&dice, streams)};
        send_row(trial, row);
        if (row.time < MIN(highest[0], highest[streams - 1]) - TOLERANCE) {
            model->late++;
            continue;
        }
        highest[row.stream] = MAX(highest[row.stream], row.time);
        size_t at = model->count++;
        for (; at && model->rows[at - 1].time > row.time; at--)
            model->rows[at] = model->rows[at - 1];
        model->rows[at] = row;
    }
    for (size_t stream = 0; disorder && stream < streams; stream++)
        send_row(trial, (struct row){clock + FLUSH, .stream = (int64_t)stream});
}

static void expect(struct model *model, struct builder rows)
{
    if (rows.value.len)
        builder_add(&model->expected, rows.value);
}

#define AGGREGATES \
    "SELECT k, v, count(*), sum(v), avg(v), min(v), max(s), var(v), last_value(s, true), collect(v) FROM a "

static void add_group(struct builder *rows, struct value values, int64_t key)
{
    int64_t sum = 0, squares = 0, least = INT64_MAX, most = 0, count = values.len;
    EACH_ITEM(v, values) {
        sum += v->integer;
        squares += v->integer * v->integer;
        least = MIN(least, v->integer);
        most = MAX(most, v->integer);
    }
    builder_add(rows,
                OBJECT(&trial_arena, {"k", key_value(key)}, {"v", values.items[0]},
                       {"count", value_int(count)}, {"sum", value_int(sum)},
                       {"avg", value_float((double)sum / (double)count)}, {"min", value_int(least)},
                       {"max", value_text(arena_printf(&trial_arena, "%06d", (int)most))},
                       {"var", value_float((double)(count * squares - sum * sum) / (double)(count * count))},
                       {"last_value",
                        value_text(arena_printf(&trial_arena, "%06d", (int)values.items[count - 1].integer))},
                       {"collect", values}));
}

/* By key, with null last. */
static void close_groups(struct model *model, size_t first, size_t end)
{
    struct builder rows = builder_array(&trial_arena);
    for (int64_t place = 1; place <= KEYS; place++) {
        struct builder values = builder_array(&trial_arena);
        for (size_t i = first; i < end; i++)
            if (model->rows[i].key == place % KEYS)
                builder_add(&values, value_int(model->rows[i].v));
        if (values.value.len)
            add_group(&rows, values.value, place % KEYS);
    }
    expect(model, rows);
}

static void add_pair(struct builder *rows, const struct row *one, const struct row *other)
{
    struct value sides[2] = {0};
    sides[one->stream] = value_int(one->v);
    sides[!one->stream] = other ? value_int(other->v) : UNDEFINED;
    builder_add(rows, OBJECT(&trial_arena, {"x", sides[0]}, {"y", sides[1]}));
}

/* For each row of one stream: its matches, and itself if it has none, as far as those are wanted. */
static void add_side(struct builder *rows, const struct row *first, const struct row *end, int64_t stream,
                     bool matches, bool loners)
{
    for (const struct row *one = first; one < end; one++) {
        bool is_alone = one->stream == stream;
        for (const struct row *other = first; one->stream == stream && other < end; other++) {
            bool is_match =
                other->stream != stream && one->key && one->key == other->key && (one->v + other->v) % 3;
            is_alone &= !is_match;
            if (is_match && matches)
                add_pair(rows, one, other);
        }
        if (is_alone && loners)
            add_pair(rows, one, NULL);
    }
}

static void close_join(struct model *model, size_t first, size_t end)
{
    struct builder rows = builder_array(&trial_arena);
    char join = model->join[0];
    if (join != 'R')
        add_side(&rows, model->rows + first, model->rows + end, 0, true, join != 'I');
    if (join == 'R' || join == 'F')
        add_side(&rows, model->rows + first, model->rows + end, 1, join == 'R', true);
    expect(model, rows);
}

static size_t first_from(const struct model *model, int64_t time)
{
    size_t at = 0;
    while (at < model->count && model->rows[at].time < time)
        at++;
    return at;
}

static void by_hops(struct model *model, int64_t length, int64_t hop)
{
    for (int64_t end = hop; end <= model->rows[model->count - 1].time + length; end += hop)
        model->close(model, first_from(model, end - length), first_from(model, end));
}

static void by_slides(struct model *model, int64_t length, int64_t delay)
{
    for (size_t i = 0; i < model->count; i++) {
        int64_t time = model->rows[i].time;
        model->close(model, first_from(model, time - length),
                     delay ? first_from(model, time + delay) : i + 1);
    }
}

static void by_sessions(struct model *model, int64_t longest, int64_t gap)
{
    for (size_t first = 0, end; first < model->count; first = end) {
        int64_t cut = (model->rows[first].time / longest + 2) * longest;
        for (end = first + 1;
             end < first_from(model, cut) && model->rows[end].time <= model->rows[end - 1].time + gap;)
            end++;
        model->close(model, first, end);
    }
}

static void by_counts(struct model *model, int64_t length, int64_t step)
{
    for (int64_t end = step; end <= (int64_t)model->count; end += step)
        if (end >= length)
            model->close(model, (size_t)(end - length), (size_t)end);
}

static const struct window {
    const char *sql;
    void (*cut)(struct model *model, int64_t length, int64_t step);
    int64_t length, step;
} windows[] = {
    {"TUMBLINGWINDOW(ms, 20)", by_hops, 20, 20},
    {"HOPPINGWINDOW(ms, 35, 10)", by_hops, 35, 10},
    {"HOPPINGWINDOW(ms, 15, 25)", by_hops, 15, 25},
    {"SLIDINGWINDOW(ms, 30)", by_slides, 30, 0},
    {"SLIDINGWINDOW(ms, 12, 9)", by_slides, 12, 9},
    {"SESSIONWINDOW(ms, 20, 3)", by_sessions, 20, 3},
    {"COUNTWINDOW(9)", by_counts, 9, 9},
    {"COUNTWINDOW(14, 4)", by_counts, 14, 4},
};

static void check(const char *sql, const struct window *window, const char *join, uint64_t seed)
{
    setenv("TZ", "UTC", true);
    bool event_time = window->cut != by_counts;
    struct query_options options = {DIALECT_STREAM, event_time, false, TOLERANCE, find_source};
    SCOPED(stream_trial) trial = trial_start(sql, options, T0);
    trial.reloads = seed % 2;
    struct model model = {
        .expected = builder_array(&trial_arena), .close = join ? close_join : close_groups, .join = join};
    play(&model, &trial, seed, join ? 2 : 1, event_time ? TOLERANCE + 4 : 0);
    window->cut(&model, window->length, window->step);

    struct builder got = builder_array(&trial_arena);
    EACH_ITEM(emission, trial.emissions.value)
        if (emission->type == VALUE_ARRAY)
            builder_add(&got, *emission);
    ck_assert_uint_eq(trial.emissions.value.len - got.value.len, model.late);
    ck_assert_msg(got.value.len && is_alike(got.value, model.expected.value), "%s, seed %d", sql, (int)seed);
    arena_reset(&trial_arena);
}

#define EACH_TRIAL(window, seed)                                                                 \
    for (const struct window *window = windows; window < windows + ARRAY_LEN(windows); window++) \
        for (uint64_t seed = 1; seed <= SEEDS; seed++)

START_TEST(incremental_aggregates_agree_with_the_model)
{
    EACH_TRIAL(window, seed)
        check(repeated(AGGREGATES "GROUP BY k, ", window->sql, 1, " ORDER BY k"), window, NULL, seed);
}
END_TEST

START_TEST(so_do_those_over_buffered_rows)
{
    EACH_TRIAL(window, seed)
        check(repeated(AGGREGATES "WHERE count(*) > 0 GROUP BY k, ", window->sql, 1, " ORDER BY k"), window,
              NULL, seed);
}
END_TEST

START_TEST(joins_agree_with_the_model_hashed_or_not)
{
    const char *joins[] = {"INNER", "LEFT", "RIGHT", "FULL"};
    EACH_TRIAL(window, seed) {
        const char *join = joins[seed % 4], *on = seed % 3 ? "b.k = a.k" : "a.k - b.k = 0";
        check(arena_printf(
                  &trial_arena,
                  "SELECT a.v AS x, b.v AS y FROM a %s JOIN b ON %s AND (a.v + b.v) %% 3 != 0 GROUP BY %s",
                  join, on, window->sql),
              window, join, seed);
    }
}
END_TEST

RUN_TESTS(incremental_aggregates_agree_with_the_model, so_do_those_over_buffered_rows,
          joins_agree_with_the_model_hashed_or_not)
