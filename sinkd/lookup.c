#include "sinkd/lookup.h"

#include "sinkd/sink.h"

enum { LINGER_MS = 60000 };

struct lookup {
    struct call *call;
    struct sink *sink;
    struct timer linger;
    struct node node;
};

/* A connector closes with its last user, so its latest lookup holds it open for the next. */
static struct list lingering;

static void lookup_free(struct lookup *lookup)
{
    list_remove(&lingering, &lookup->node);
    timer_stop(&lookup->linger);
    sink_free(lookup->sink);
    free(lookup);
}

static void stop_lingering(struct timer *timer)
{
    lookup_free(CONTAINER_OF(timer, lookup, linger));
}

void lookup_end(struct lookup *lookup, struct value answer, const char *failure)
{
    struct error err;
    if (failure) {
        redactor_apply(&lookup->sink->secrets, failure, &err);
        call_fail(lookup->call, &err);
    } else {
        call_reply(lookup->call, answer);
    }
    LIST_EACH(earlier, &lingering, lookup, node)
        if (earlier->sink->connector == lookup->sink->connector)
            lookup_free(earlier);
    list_append(&lingering, &lookup->node);
    timer_start(&lookup->linger, LINGER_MS);
}

void lookup_start(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct error err;
    AUTO(sink) sink = sink_open(value_bytes(value_get(arguments, "connector_id")),
                                value_get(arguments, "connector"), UNDEFINED, &err);
    if (!sink) {
        call_fail(call, &err);
    } else if (!sink->connector->driver->look_up) {
        call_refuse(call, ERR_INVALID, "this type of connector serves no lookup table");
    } else {
        struct lookup *lookup = NEW(lookup);
        *lookup = (struct lookup){call, sink_share(sink), .linger.run = stop_lingering};
        sink->connector->driver->look_up(sink->connector->state, arguments, lookup);
    }
}
