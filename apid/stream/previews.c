/* /ruletest and /test: ruled runs the tests, and their results are pulled from it */
#include "apid/daemons.h"
#include "apid/http/events.h"
#include "apid/stream/change.h"
#include "apid/stream/documents.h"
#include "apid/stream/handlers.h"
#include "common/clock.h"
#include "common/encode.h"
#include "common/topic.h"

struct preview {
    const char *id, *sql, *topic_filter;
    enum dialect dialect;
    struct value options, mocks, sink;
};

const struct field preview_fields[] = {
    FIELD(preview, id, .required = true, .check = config_check_id, .doc = "A test with this id is replaced."),
    FIELD(preview, sql, .required = true, .doc = "A SELECT from streams and tables that exist."),
    FIELD(preview, dialect, .choices = dialect_names, .preset = "stream",
          .doc = "With another than stream, the SQL selects from topics, which are read live."),
    FIELD(preview, topic_filter, .check = topic_check_filter,
          .doc = "For topics: a filter that messages must match as well."),
    FIELD(preview, options, .doc = "As a rule's."),
    FIELD_AS(preview, mocks, "mockSource", .doc = "For each simulated stream: data, interval and loop."),
    FIELD_AS(preview, sink, "sinkProps", .doc = "How results are written, as by a sink."),
    {0},
};

static bool reply_created(struct request *request, struct value result)
{
    (void)result;
    struct value port = UNDEFINED;
    const char *digits = strrchr(request->settings->listeners.api.bind, ':') + 1;
    return decode_number(bytes_of(digits), &port) &&
           reply(request, 200,
                 OBJECT(&request->arena, {"id", value_get(request->body, "id")}, {"port", port}));
}

bool previews_create(struct request *request)
{
    struct arena *arena = &request->arena;
    struct preview given = {0};
    if (!request_load(request, preview_fields, request->body, &given))
        return false;
    if (given.dialect != DIALECT_STREAM &&
        (value_is_set(given.options) || value_is_set(given.mocks) || value_is_set(given.sink)))
        return error_set(&request->err, ERR_INVALID,
                         "options, mockSource, sinkProps: need the dialect stream");
    if (given.dialect == DIALECT_STREAM && given.topic_filter)
        return error_set(&request->err, ERR_INVALID, "topic_filter: needs the dialect payload or emqx");
    change_begin(request, NULL);
    struct value rule = OBJECT(
        arena, {"dialect", value_text(dialect_names[given.dialect])}, {"sql", value_text(given.sql)},
        {"topic_filter", value_text(given.topic_filter)}, {"options", given.options},
        {"started_at", value_int(clock_wall())}, {"streams", change_streams_mentioned(bytes_of(given.sql))});
    return ask(request, ROLE_RULED, "preview.create",
               OBJECT(arena, {"id", value_text(given.id)}, {"rule", rule}, {"mocks", given.mocks},
                      {"sink", given.sink}),
               reply_created);
}

static bool on_done(struct request *request, struct value result)
{
    (void)result;
    return reply_as_announced(request);
}

static bool ask_about_path(struct request *request, const char *method, result_fn *then)
{
    return ask(request, ROLE_RULED, method,
               OBJECT(&request->arena, {"id", value_string(request_id(request))}), then);
}

bool previews_start(struct request *request)
{
    announce(request, 200, "Test rule %s was started", request_id(request).data);
    return ask_about_path(request, "preview.start", on_done);
}

bool previews_delete(struct request *request)
{
    announce(request, 200, "Test rule %s was stopped.", request_id(request).data);
    return ask_about_path(request, "preview.delete", on_done);
}

struct watcher {
    struct event_stream events;
    struct value next;
    char id[];
};

static void add_results(struct watcher *watcher, struct value read)
{
    watcher->next = value_get(read, "next");
    EACH_ITEM(result, value_get(read, "results"))
        events_add(&watcher->events, value_bytes(*result));
}

static void on_read(void *context, struct value read, const struct error *err)
{
    struct watcher *watcher = context;
    if (!err)
        add_results(watcher, read);
    events_pulled(&watcher->events, err != NULL);
}

static bool pull(struct event_stream *events)
{
    struct watcher *watcher = CONTAINER_OF(events, watcher, events);
    struct peer *ruled = daemon_peer(ROLE_RULED);
    SCOPED(arena) arena = {0};
    if (ruled)
        peer_call(ruled, "preview.read",
                  OBJECT(&arena, {"id", value_text(watcher->id)}, {"next", watcher->next}), on_read, watcher);
    return ruled;
}

static struct event_stream *start_watching(struct request *request)
{
    struct bytes id = request_id(request);
    struct watcher *watcher = xzalloc(sizeof(*watcher) + id.len + 1);
    memcpy(watcher->id, id.data, id.len);
    watcher->events.pull = pull;
    add_results(watcher, *(const struct value *)request->state);
    return &watcher->events;
}

static bool reply_with_events(struct request *request, struct value read)
{
    struct value *kept = request->state = ARENA_NEW(&request->arena, value);
    *kept = read;
    return reply_events(request, start_watching);
}

bool previews_watch(struct request *request)
{
    return ask_about_path(request, "preview.read", reply_with_events);
}
