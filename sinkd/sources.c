#include "sinkd/sources.h"

#include "common/json.h"
#include "common/log.h"
#include "common/packed.h"
#include "proto/mqtt/packet.h"
#include "sinkd/sink.h"
#include "sinkd/source.h"

enum { ROOM_BYTES = 4 * MIB, ANSWER_BYTES = 1 * MIB, FIRST_WAIT_MS = 100, LONGEST_WAIT_MS = 5000 };

/* Of a message that is not committed yet. */
struct slip {
    size_t size; /* of its record; 0 if it was skipped */
    uint64_t tag;
};

struct source {
    struct node node;
    struct arena arena;
    struct value arguments; /* of source.start */

    struct sink *sink;
    const struct source_driver *driver;
    void *state; /* NULL while it cannot be started */
    bool is_up, has_news;
    struct error trouble;
    struct timer redial;
    int64_t wait_ms;

    struct buffer records, slips;
    size_t orphans;  /* the first so many came over a connection that is gone */
    size_t offered;  /* in the last answer */
    bool is_refused; /* none of those was taken */
    uint64_t dropped, too_large;
    struct call *reader;
    struct task answer;
};

static struct list sources;

static size_t waiting(const struct source *source)
{
    return source->slips.len / sizeof(struct slip);
}

static const struct slip *slips(const struct source *source)
{
    return (const struct slip *)source->slips.data;
}

static struct value make_offer(struct source *source, struct arena *arena)
{
    size_t size = 0, most = source->is_refused ? 1 : ANSWER_BYTES;
    source->offered = 0;
    while (source->offered < waiting(source) && slips(source)[source->offered].size && size < most)
        size += slips(source)[source->offered++].size;
    return OBJECT(arena, {"records", value_string(bytes_head(buffer_bytes(&source->records), size))},
                  {"dropped", value_uint(source->dropped)}, {"too_large", value_uint(source->too_large)},
                  {"up", value_bool(source->is_up)},
                  {"reason", value_text(source->trouble.code ? source->trouble.message : NULL)});
}

static void commit(struct source *source, size_t count);

static void answer(struct task *task)
{
    struct source *source = CONTAINER_OF(task, source, answer);
    while (waiting(source) && !slips(source)->size)
        commit(source, 1);
    if (!source->reader || !(source->has_news || waiting(source)))
        return;
    struct call *call = TAKE(source->reader);
    call_reply(call, make_offer(source, call_arena(call)));
    source->has_news = false;
    source->dropped = source->too_large = 0;
}

static struct bytes make_envelope(const struct arrival *arrival, uint64_t flags)
{
    static struct buffer columns, envelope;
    columns.len = envelope.len = 0;
    if (value_is_set(arrival->columns))
        value_pack(&columns, arrival->columns);
    record_write(
        &envelope, RECORD_PUBLISH,
        &(struct message){.flags = flags,
                          .topic = arrival->topic,
                          .payload = buffer_bytes(&columns),
                          .properties = arrival->publish ? arrival->publish->properties : BYTES("")});
    return buffer_bytes(&envelope);
}

static uint64_t flags_of(const struct mqtt_publish *publish)
{
    return publish->qos | (publish->retain ? MESSAGE_RETAIN : 0) | (publish->dup ? MESSAGE_DUP : 0);
}

void source_skip(struct source *source, const struct arrival *arrival)
{
    SCOPED(arena) arena = {0};
    struct value about = OBJECT(&arena, {"topic", value_string(arrival->topic)},
                                {"partition", value_get(arrival->columns, "partition")},
                                {"offset", value_get(arrival->columns, "offset")},
                                {"message_id", value_get(arrival->columns, "message_id")});
    struct bytes place = json_text(&arena, about);
    struct bytes connector = value_bytes(value_get(source->arguments, "connector_id"));
    log_error("a source of %.*s skips a message of %zu bytes, as the limit is %ld MiB: %.*s", SHOW(connector),
              arrival->payload.len, LARGEST_ARRIVAL / MIB, SHOW(place));
    source->too_large++;
    source->has_news = true;
    loop_defer(&source->answer);
}

void source_add(struct source *source, const struct arrival *arrival)
{
    uint64_t flags = arrival->publish ? flags_of(arrival->publish) : 1;
    bool is_promised = flags & MESSAGE_QOS;
    if (!is_promised && !source_has_room(source)) {
        source->dropped++;
        return;
    }
    size_t start = source->records.len;
    if (arrival->payload.len > LARGEST_ARRIVAL)
        source_skip(source, arrival);
    else
        record_write(&source->records, RECORD_PUBLISH,
                     &(struct message){.flags = is_promised,
                                       .payload = arrival->payload,
                                       .properties = make_envelope(arrival, flags)});
    struct slip slip = {source->records.len - start, arrival->tag};
    buffer_add(&source->slips, (struct bytes){(const char *)&slip, sizeof(slip)});
    loop_defer(&source->answer);
}

bool source_has_room(const struct source *source)
{
    return source->records.len < ROOM_BYTES;
}

uint64_t source_identity(const struct source *source)
{
    return value_get(source->arguments, "identity").large;
}

struct bytes source_name(const struct source *source)
{
    return value_bytes(value_get(value_get(source->arguments, "source"), "name"));
}

static void report(struct source *source, bool is_up)
{
    source->is_up = is_up;
    source->has_news = true;
    loop_defer(&source->answer);
}

void source_up(struct source *source)
{
    source->trouble.code = ERR_NONE;
    source->wait_ms = 0;
    timer_stop(&source->redial);
    report(source, true);
}

static void go_down(struct source *source)
{
    source->orphans = waiting(source);
    report(source, false);
    if (timer_is_running(&source->redial))
        return;
    source->wait_ms = MIN(MAX(2 * source->wait_ms, FIRST_WAIT_MS), LONGEST_WAIT_MS);
    timer_start(&source->redial, source->wait_ms);
}

void source_down(struct source *source, const char *reason)
{
    redactor_apply(&source->sink->secrets, reason, &source->trouble);
    go_down(source);
}

static void halt(struct source *source)
{
    if (source->state)
        source->driver->stop(TAKE(source->state));
    source->orphans = waiting(source);
    sink_free(TAKE(source->sink));
}

/* Secrets are read afresh for each try. Where they have changed, so has the connector. */
static void dial(struct source *source, bool is_due)
{
    struct value given = source->arguments;
    struct error err;
    AUTO(sink) sink = sink_open_source(value_bytes(value_get(given, "connector_id")),
                                       value_get(given, "connector"), value_get(given, "source"), &err);
    if (sink && source->state && sink->connector == source->sink->connector) {
        if (is_due && source->driver->redial)
            source->driver->redial(source->state);
        return;
    }
    timer_stop(&source->redial);
    halt(source);
    if (!sink) {
        source->trouble = err;
        go_down(source);
        return;
    }
    struct setup setup = {&sink->arena, &sink->secrets};
    source->sink = sink_share(sink);
    source->driver = sink->connector->driver->source;
    source->state = source->driver->start(sink->connector->state, sink->action, source, &setup, &err);
    if (!source->state)
        source_down(source, err.message);
}

/* A connector's sources move to a new one together: where they share a session, the first to get there would
 * be given the others' messages, and drop them. */
static void on_redial(struct timer *timer)
{
    struct source *due = CONTAINER_OF(timer, source, redial);
    const struct connector *before = due->sink ? due->sink->connector : NULL;
    dial(due, true);
    if (!due->sink || due->sink->connector == before)
        return;
    LIST_EACH(source, &sources, source, node)
        if (source != due && source_identity(source) == source_identity(due))
            dial(source, false);
}

static void commit(struct source *source, size_t count)
{
    bool had_room = source_has_room(source);
    size_t size = 0, orphans = MIN(count, source->orphans);
    for (size_t i = 0; i < count; i++)
        size += slips(source)[i].size;
    uint64_t tag = slips(source)[count - 1].tag;
    buffer_drop(&source->records, size);
    buffer_drop(&source->slips, count * sizeof(struct slip));
    source->orphans -= orphans;
    if (count > orphans && source->driver->committed)
        source->driver->committed(source->state, count - orphans, tag);
    if (!had_room && source_has_room(source) && source->state && source->driver->resume)
        source->driver->resume(source->state);
}

static struct source *source_named(struct value arguments)
{
    LIST_EACH(source, &sources, source, node)
        if (value_get(source->arguments, "run").large == value_get(arguments, "run").large)
            return source;
    return NULL;
}

void sources_start(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct source *source = NEW(source);
    *source = (struct source){.redial.run = on_redial, .answer.run = answer};
    source->arguments = value_copy(&source->arena, arguments);
    list_append(&sources, &source->node);
    dial(source, true);
    call_reply(call, UNDEFINED);
}

void sources_read(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct source *source = source_named(arguments);
    uint64_t committed = value_get(arguments, "committed").large;
    if (!source || source->reader || committed > source->offered) {
        call_refuse(call, ERR_CONFLICT, "the worker is not running this source");
        return;
    }
    source->is_refused = source->offered && !committed;
    source->offered = 0;
    source->reader = call;
    if (committed)
        commit(source, committed);
    if (source->orphans && source->driver->gives_again)
        commit(source, source->orphans);
    loop_defer(&source->answer);
}

static void source_free(struct source *source)
{
    if (!source)
        return;
    halt(source);
    if (source->reader)
        call_refuse(source->reader, ERR_UNAVAILABLE, "the source was stopped");
    timer_stop(&source->redial);
    loop_cancel(&source->answer);
    list_remove(&sources, &source->node);
    buffer_release(&source->records);
    buffer_release(&source->slips);
    arena_release(&source->arena);
    free(source);
}

void sources_stop(void *context, struct call *call, struct value arguments)
{
    (void)context;
    source_free(source_named(arguments));
    call_reply(call, UNDEFINED);
}

void sources_stop_all(void)
{
    LIST_EACH(source, &sources, source, node)
        source_free(source);
}
