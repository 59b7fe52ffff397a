#include "apid/daemons.h"

#include "apid/http/wait.h"
#include "apid/model/config.h"
#include "common/alarm.h"
#include "common/json.h"

enum { BRIEF_MS = 2000 };

static struct daemon_link {
    struct link *link;
    struct peer *peer;
} links[ROLE_RULED + 1];

static void (*link_changed)(enum role role);

static void on_up(void *context, struct peer *peer)
{
    struct daemon_link *daemon = context;
    daemon->peer = peer;
    link_changed(daemon - links);
    wait_recheck();
}

static void on_down(void *context, struct peer *peer)
{
    (void)peer;
    on_up(context, NULL);
}

static void report_alarm(struct value alarm)
{
    if (daemon_peer(ROLE_MQTTD))
        peer_call(daemon_peer(ROLE_MQTTD), "alarms.report", alarm, NULL, NULL);
}

bool daemons_connect(const struct settings *settings, void (*changed)(enum role role),
                     const struct method *methods, struct error *err)
{
    SCOPED(arena) arena = {0};
    link_changed = changed;
    alarm_observe(report_alarm);
    for (enum role role = 0; role < ARRAY_LEN(links); role++) {
        struct link_options options = {.role = ROLE_APID,
                                       .name = "apid",
                                       .context = &links[role],
                                       .up = on_up,
                                       .down = on_down,
                                       .methods = methods};
        links[role].link = link_connect(link_endpoint(&arena, settings, role), &options, err);
        if (!links[role].link)
            return false;
    }
    return true;
}

void daemons_disconnect(void)
{
    for (size_t i = 0; i < ARRAY_LEN(links); i++) {
        link_free(links[i].link);
        links[i] = (struct daemon_link){0};
    }
}

struct peer *daemon_peer(enum role role)
{
    return links[role].peer;
}

struct question {
    struct wait wait;
    enum role role;
    const char *method;
    struct value arguments;
    result_fn *then;
    handler_fn *otherwise;
};

static void on_reply(void *context, struct value result, const struct error *err)
{
    struct question *question = context;
    struct request *request = question->wait.request;
    if (err) {
        request->err = *err;
        request_settle(request, question->otherwise && question->otherwise(request));
    } else {
        request_settle(request, question->then(request, value_copy(&request->arena, result)));
    }
}

static bool is_linked(struct wait *wait)
{
    enum role role = CONTAINER_OF(wait, question, wait)->role;
    return daemon_peer(role) ||
           error_set(&wait->request->err, ERR_UNAVAILABLE, "%s is not running; try again", role_names[role]);
}

static bool send_question(struct wait *wait)
{
    struct question *question = CONTAINER_OF(wait, question, wait);
    peer_call(daemon_peer(question->role), question->method, question->arguments, on_reply, question);
    return true;
}

bool ask_or(struct request *request, enum role role, const char *method, struct value arguments,
            result_fn *then, handler_fn *otherwise)
{
    if (request->is_on_trial && strcmp(method, "definition.await") == 0)
        return then(request, UNDEFINED);
    if (request->is_on_trial) { /* ruled has not been sent the trial's definitions */
        struct arena *arena = &request->arena;
        struct value definitions = config_trial_definitions(arena, json_text(arena, arguments).data);
        arguments = OBJECT(arena, {"definitions", definitions}, {"method", value_text(method)},
                           {"arguments", arguments});
        method = "rehearse";
    }
    struct question *question = ARENA_NEW(&request->arena, question);
    *question =
        (struct question){{request, is_linked, send_question}, role, method, arguments, then, otherwise};
    return wait_until(&question->wait, request->arrived + PATIENCE_MS);
}

bool ask(struct request *request, enum role role, const char *method, struct value arguments, result_fn *then)
{
    return ask_or(request, role, method, arguments, then, NULL);
}

/* On the heap, since the reply may come after the request is gone. */
struct brief_question {
    struct request *request; /* NULL once it has gone on */
    result_fn *then;
    struct timer timer;
};

static void go_on(struct brief_question *question, struct value result)
{
    struct request *request = TAKE(question->request);
    timer_stop(&question->timer);
    if (request)
        request_settle(request, question->then(request, value_copy(&request->arena, result)));
}

static void on_too_slow(struct timer *timer)
{
    go_on(CONTAINER_OF(timer, brief_question, timer), UNDEFINED);
}

static void on_brief_reply(void *question, struct value result, const struct error *err)
{
    go_on(question, err ? UNDEFINED : result);
    free(question);
}

bool ask_briefly(struct request *request, enum role role, const char *method, struct value arguments,
                 result_fn *then)
{
    if (!daemon_peer(role))
        return then(request, UNDEFINED);
    struct brief_question *question = NEW(brief_question);
    *question = (struct brief_question){request, then, {.run = on_too_slow}};
    timer_start(&question->timer, BRIEF_MS);
    peer_call(daemon_peer(role), method, arguments, on_brief_reply, question);
    return true;
}

bool reply_result(struct request *request, struct value result)
{
    return reply(request, 200, result);
}

bool reply_done(struct request *request, struct value result)
{
    (void)result;
    return reply_no_content(request);
}
