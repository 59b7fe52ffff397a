#include "ruled/stream/preview.h"

#include "common/clock.h"
#include "common/packed.h"
#include "ruled/feed.h"
#include "ruled/patience.h"
#include "ruled/rules/engine.h"
#include "ruled/sinks/shape.h"
#include "ruled/stream/stream_rule.h"

enum {
    MOST_PREVIEWS = 16,
    LIFETIME_MS = 10 * 60 * 1000,
    MOST_KEPT_BYTES = 4 * MIB,
    READ_WAIT_MS = 1000,
};

struct mock {
    struct source_settings settings; /* as a simulator's */
    struct preview *preview;
    struct intake *intake;
    uint32_t next;
    struct timer timer;
};

struct kept_result {
    struct node node;
    uint64_t number;
    struct bytes text;
};

struct preview {
    struct node node;
    struct rule *rule; /* its arena holds the shape and the mocks too */
    const struct shape *shape;
    struct mock *mocks; /* one for each intake; that of a live one has no data */
    bool started;
    struct query_state *state;
    struct timer tick, expiry;

    struct list results;
    size_t result_bytes;
};

static struct list previews;
static uint64_t next_number;

static struct preview *find(struct value arguments)
{
    LIST_EACH(preview, &previews, preview, node)
        if (bytes_equal(preview->rule->id, value_bytes(value_get(arguments, "id"))))
            return preview;
    return NULL;
}

static struct preview *find_or_refuse(struct call *call, struct value arguments)
{
    struct preview *preview = find(arguments);
    if (!preview)
        call_refuse(call, ERR_NOT_FOUND, "test rule %.*s is not found",
                    SHOW(value_bytes(value_get(arguments, "id"))));
    return preview;
}

static uint32_t intake_count(const struct preview *preview)
{
    return preview->mocks ? preview->rule->stream->intakes.count : 0;
}

static void drop_oldest_result(struct preview *preview)
{
    struct kept_result *oldest = LIST_HEAD_ITEM(&preview->results, kept_result, node);
    list_remove(&preview->results, &oldest->node);
    preview->result_bytes -= oldest->text.len + sizeof(*oldest);
    bytes_free(oldest->text);
    free(oldest);
}

static void keep_result(struct preview *preview, struct bytes text)
{
    while (preview->results.first && preview->result_bytes + text.len > MOST_KEPT_BYTES)
        drop_oldest_result(preview);
    struct kept_result *result = NEW(kept_result);
    *result =
        (struct kept_result){.number = next_number++, .text = bytes_copy(bytes_head(text, MOST_KEPT_BYTES))};
    list_append(&preview->results, &result->node);
    preview->result_bytes += result->text.len + sizeof(*result);
}

static struct bytes error_text(struct arena *arena, const struct error *err)
{
    return json_text(arena, OBJECT(arena, {"error", value_text(err->message)}));
}

static void on_emission(void *context, struct value rows, const struct error *err)
{
    struct preview *preview = context;
    SCOPED(arena) arena = {0};
    if (err && !preview->rule->stream->options.send_error)
        keep_result(preview, error_text(&arena, err));
    EACH_ITEM(data, err ? UNDEFINED : shape_split(preview->shape, &arena, rows)) {
        struct bytes text;
        struct error fault;
        if (!shape_encode(preview->shape, &arena, *data, clock_wall(), &text, &fault))
            text = error_text(&arena, &fault);
        keep_result(preview, text);
    }
}

static void watch_deadline(struct preview *preview)
{
    int64_t due = preview->state ? query_deadline(preview->state) : FOREVER;
    if (due != FOREVER)
        timer_start(&preview->tick, MAX(due - clock_wall(), 1));
}

/* For a rule that reads topics, whose rows are written as its actions would get them. */
static void on_topic_emission(void *context, struct value rows, const struct error *err)
{
    const struct passage *passage = context;
    if (err)
        keep_result(passage->context, error_text(passage->input->arena, err));
    EACH_ITEM(row, err ? UNDEFINED : rows) {
        struct result result = {passage->rule, passage->input, *row};
        result_encode(&result);
        keep_result(passage->context, result.body);
    }
}

static struct passage passage_of(struct preview *preview, struct input *input)
{
    return (struct passage){preview->rule, preview->state, input, on_emission, preview};
}

static void take(struct preview *preview, struct intake *intake, struct input *input)
{
    struct passage passage = passage_of(preview, input);
    if (intake)
        stream_rule_take(&passage, intake);
    else
        query_feed(preview->rule->query, preview->state, preview->rule->id, input, on_topic_emission,
                   &passage);
    watch_deadline(preview);
}

static struct message own_message(void)
{
    return (struct message){{random_u64(), 1}, clock_wall(), MESSAGE_EVENT};
}

static void on_tick(struct timer *tick)
{
    struct preview *preview = CONTAINER_OF(tick, preview, tick);
    SCOPED(arena) arena = {0};
    struct message message = own_message();
    struct input input = engine_input(&message, &arena);
    struct passage passage = passage_of(preview, &input);
    if (preview->rule->stream)
        stream_rule_advance(&passage);
    else
        query_advance(preview->rule->query, preview->state, preview->rule->id, &input, on_topic_emission,
                      &passage);
    watch_deadline(preview);
}

static void simulate(struct mock *mock, struct value rows)
{
    SCOPED(arena) arena = {0};
    SCOPED(buffer) packed = {0};
    value_pack(&packed, rows);
    struct message message = own_message();
    message.topic = mock->intake->stream->filter;
    message.payload = buffer_bytes(&packed);
    struct input input = engine_input(&message, &arena);
    take(mock->preview, mock->intake, &input);
}

static void simulate_next(struct timer *timer)
{
    struct mock *mock = CONTAINER_OF(timer, mock, timer);
    simulate(mock, value_array(&mock->settings.data.items[mock->next++ % mock->settings.data.len], 1));
    if (mock->settings.loop || mock->next < mock->settings.data.len)
        timer_start(timer, mock->settings.send_interval.ms);
}

static bool is_live(const struct mock *mock)
{
    return !mock->settings.data.len && mock->intake->stream->source.kind != SOURCE_LOOKUP_TABLE;
}

static bool reads_topics(const struct preview *preview)
{
    return preview->started && !preview->rule->stream;
}

void previews_take(struct input *input)
{
    LIST_EACH(preview, &previews, preview, node) {
        if (reads_topics(preview) && rule_reads_either_name(preview->rule, input->message->topic))
            take(preview, NULL, input);
        for (struct mock *mock = preview->mocks;
             preview->started && mock < preview->mocks + intake_count(preview); mock++)
            if (is_live(mock) && stream_reads(mock->intake->stream, input_as_fed(input)))
                take(preview, mock->intake, input);
    }
}

struct value previews_filters(struct arena *arena)
{
    struct builder filters = builder_array(arena);
    LIST_EACH(preview, &previews, preview, node) {
        for (size_t i = 0; reads_topics(preview) && i < preview->rule->from.count; i++)
            builder_add(&filters, value_text(preview->rule->from.items[i]));
        for (const struct mock *mock = preview->mocks;
             preview->started && mock < preview->mocks + intake_count(preview); mock++)
            if (is_live(mock) && mock->intake->stream->options.type == TYPE_MQTT)
                builder_add(&filters, value_string(mock->intake->stream->filter));
    }
    return filters.value;
}

static void preview_free(struct preview *preview)
{
    if (!preview)
        return;
    if (list_holds(&previews, &preview->node)) {
        list_remove(&previews, &preview->node);
        feed_listen(NULL);
    }
    for (uint32_t i = 0; i < intake_count(preview); i++)
        timer_stop(&preview->mocks[i].timer);
    timer_stop(&preview->tick);
    timer_stop(&preview->expiry);
    while (preview->results.first)
        drop_oldest_result(preview);
    query_state_free(preview->state);
    rule_free(preview->rule);
    free(preview);
}

DEFINE_CLEANUP(preview);

static void expire(struct timer *expiry)
{
    preview_free(CONTAINER_OF(expiry, preview, expiry));
}

static bool load_mock(struct mock *mock, struct value given, struct error *err)
{
    const struct stream *stream = mock->intake->stream;
    if (stream->options.type == TYPE_SQL)
        return error_set(err, ERR_INVALID, "a test cannot read a SQL table");
    if (stream->source.kind == SOURCE_LOOKUP_TABLE)
        return !value_is_set(given) || error_set(err, ERR_INVALID, "a lookup table cannot be simulated");
    if (!value_is_set(given) && stream->options.type == TYPE_SIMULATOR) {
        mock->settings = stream->settings;
        return true;
    }
    if (!value_is_set(given))
        return stream->options.type != TYPE_FILE ||
               error_set(err, ERR_INVALID, "is required, since a test reads no file");
    return options_load_source(TYPE_SIMULATOR, given, &mock->preview->rule->arena, &mock->settings, err);
}

static bool load_mocks(struct preview *preview, struct value given, struct error *err)
{
    struct rule *rule = preview->rule;
    struct mock *mock = preview->mocks =
        arena_zalloc(&rule->arena, rule->stream->intakes.count * sizeof(*mock));
    VECTOR_EACH(intake, &rule->stream->intakes) {
        *mock = (struct mock){.preview = preview, .intake = intake, .timer.run = simulate_next};
        if (!load_mock(mock++, value_find(given, intake->stream->source.name), err))
            return error_prefix(err, "mockSource.%.*s", SHOW(intake->stream->source.name));
    }
    return true;
}

static bool has_room(struct value arguments, struct error *err)
{
    size_t count = 0;
    LIST_EACH(preview, &previews, preview, node)
        count++;
    return count < MOST_PREVIEWS || find(arguments) ||
           error_set(err, ERR_INVALID, "there are %d test rules already; delete one", MOST_PREVIEWS);
}

static bool compile(struct preview *preview, struct value arguments, struct error *err)
{
    struct object_key key = {.id = value_bytes(value_get(arguments, "id"))};
    preview->rule = rule_compile(key, value_get(arguments, "rule"), err);
    if (!preview->rule || !preview->rule->stream)
        return preview->rule && query_check(preview->rule->query, err);
    if (!load_mocks(preview, value_get(arguments, "mocks"), err))
        return false;
    preview->shape = shape_compile(&preview->rule->arena, value_get(arguments, "sink"), err);
    return preview->shape || error_prefix(err, "sinkProps");
}

void preview_create(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct error err;
    AUTO(preview) preview = NEW(preview);
    preview->tick.run = on_tick;
    preview->expiry.run = expire;
    if (!has_room(arguments, &err) || !compile(preview, arguments, &err)) {
        call_fail(call, &err);
        return;
    }
    preview_free(find(arguments));
    timer_start(&preview->expiry, LIFETIME_MS);
    list_append(&previews, &TAKE(preview)->node);
    call_reply(call, UNDEFINED);
}

void preview_start(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct preview *preview = find_or_refuse(call, arguments);
    if (!preview)
        return;
    if (!preview->started) {
        preview->started = true;
        preview->state = query_state_new(preview->rule->query, clock_wall());
        for (struct mock *mock = preview->mocks; mock < preview->mocks + intake_count(preview); mock++)
            if (mock->settings.data.len && mock->intake->stream->source.kind == SOURCE_SCAN_TABLE)
                simulate(mock, mock->settings.data);
            else if (mock->settings.data.len)
                timer_start(&mock->timer, 0);
        watch_deadline(preview);
    }
    feed_listen(call);
}

void preview_delete(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct preview *preview = find_or_refuse(call, arguments);
    if (!preview)
        return;
    preview_free(preview);
    call_reply(call, UNDEFINED);
}

static bool answer_read(struct call *call, struct value arguments, uint64_t from, bool last_chance)
{
    const struct preview *preview = find_or_refuse(call, arguments);
    if (!preview)
        return true;
    const struct kept_result *newest = LIST_ITEM(preview->results.last, kept_result, node);
    if (!last_chance && (!newest || newest->number < from))
        return false;
    struct builder texts = builder_array(call_arena(call));
    LIST_EACH(result, &preview->results, kept_result, node)
        if (result->number >= from)
            builder_add(&texts, value_string(result->text));
    call_reply(call, OBJECT(call_arena(call), {"results", texts.value}, {"next", value_uint(next_number)}));
    return true;
}

void preview_read(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct value next = value_get(arguments, "next");
    answer_within(value_is_set(next) ? READ_WAIT_MS : 0, call, arguments, next.large, answer_read);
}
