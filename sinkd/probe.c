#include "sinkd/probe.h"

#include "sinkd/target.h"

struct probe {
    struct call *call;
    struct sink *sink;
    struct error failure;
    struct task answer;
};

static void answer(struct task *task)
{
    struct probe *probe = CONTAINER_OF(task, probe, answer);
    if (probe->failure.code)
        call_fail(probe->call, &probe->failure);
    else
        call_reply(probe->call, UNDEFINED);
    sink_free(probe->sink);
    free(probe);
}

void probe_end(struct probe *probe, const char *failure)
{
    if (failure)
        redactor_apply(&probe->sink->secrets, failure, &probe->failure);
    loop_defer(&probe->answer);
}

void probe_start(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct bytes id = value_bytes(value_get(arguments, "connector_id"));
    targets_doubt(id);

    struct error err;
    struct sink *sink =
        sink_open(id, value_get(arguments, "connector"), value_get(arguments, "action"), &err);
    if (!sink) {
        call_fail(call, &err);
        return;
    }
    struct probe *probe = NEW(probe);
    *probe = (struct probe){call, sink, .answer.run = answer};
    sink->connector->driver->probe(sink->connector->state, sink->action, probe);
}
