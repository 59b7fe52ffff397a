#include "apid/flow/switch.h"

#include "apid/daemons.h"
#include "apid/flow/deploy.h"
#include "common/clock.h"

/* A request that came by no HTTP. */
struct plea {
    struct request request;
    struct call *call;
    struct bytes flow, by;
    bool enabled;
    struct value result;
};

static struct plea *plea_of(struct request *request)
{
    return CONTAINER_OF(request, plea, request);
}

static void on_answered(struct request *request)
{
    struct plea *plea = plea_of(request);
    if (value_is_set(plea->result))
        call_reply(plea->call, plea->result);
    else
        call_fail(plea->call, &request->err);
    buffer_release(&request->answer.body);
    arena_release(&request->arena);
    free(plea);
}

static bool finish(struct request *request, struct value result)
{
    plea_of(request)->result = result;
    return reply_no_content(request);
}

static bool refuse(struct request *request, const char *code, struct value message)
{
    return finish(request, OBJECT(&request->arena, {"error", value_text(code)}, {"message", message}));
}

static bool on_switched(struct request *request)
{
    struct plea *plea = plea_of(request);
    log_limited(LEVEL_INFO, "the flow %.*s has %s the flow %.*s", SHOW(plea->by),
                plea->enabled ? "enabled" : "disabled", SHOW(plea->flow));
    return finish(request, OBJECT(&request->arena, {"changed", value_bool(true)}));
}

static bool on_checked(struct request *request, struct value report)
{
    struct value fault = value_get(report, "fault");
    return value_is_set(fault)
               ? refuse(request, "invalid", value_get(fault, "message"))
               : flow_commit_switch(request, flow_find(plea_of(request)->flow), true, on_switched);
}

static bool switch_flow(struct request *request)
{
    struct plea *plea = plea_of(request);
    const struct flow *flow = flow_find(plea->flow), *by = flow_find(plea->by);
    if (!flow)
        return refuse(request, "not_found", value_text("there is no such flow"));
    if (!by || !flow_switches_others(by) || !value_is_true(value_get(by->doc, "approved")))
        return refuse(request, "conflict",
                      value_text("the flow that asks has been changed or deleted meanwhile"));
    if (plea->enabled == flow_is_enabled(flow))
        return finish(request, OBJECT(&request->arena, {"changed", value_bool(false)}));
    if (!plea->enabled)
        return flow_commit_switch(request, flow, false, on_switched);
    if (!value_is_true(value_get(flow->doc, "approved")))
        return refuse(
            request, "not_approved",
            value_text("the flow was saved without its confirmation; enable it once with ?confirm"));
    return ask(request, ROLE_RULED, "flow.check", flow_arguments(&request->arena, flow->id, flow->doc),
               on_checked);
}

void flows_switch(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct plea *plea = NEW(plea);
    *plea = (struct plea){
        .request = {.arrived = clock_steady(), .answered = on_answered},
        .call = call,
        .flow = text_in(arguments, "flow"),
        .by = text_in(arguments, "by"),
        .enabled = value_is_true(value_get(arguments, "enabled")),
    };
    request_settle(&plea->request, config_take_turn(&plea->request, switch_flow));
}
