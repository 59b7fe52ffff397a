/* Calls and replies on a link. */
#include <stdarg.h>
#include <stdio.h>

#include "common/alarm.h"
#include "common/packed.h"
#include "proto/session.h"

/* From the peer. */
struct call {
    struct session *session;
    struct node node;
    struct arena arena;
    uint64_t id;
};

/* To the peer. */
struct question {
    struct node node;
    uint64_t id;
    reply_fn *done;
    void *context;
};

void peer_call(struct peer *peer, const char *method, struct value arguments, reply_fn *done, void *context)
{
    struct session *session = session_of(peer);
    struct question *question = NEW(question);
    *question = (struct question){.id = ++session->last_call, .done = done, .context = context};
    list_append(&session->asked, &question->node);

    SCOPED(buffer) packed = {0};
    value_pack(&packed, arguments);
    peer_send(peer, RECORD_CALL,
              &(struct call_record){question->id, bytes_of(method), buffer_bytes(&packed)});
}

static void finish_question(struct session *session, struct question *question, struct value result,
                            const struct error *err)
{
    list_remove(&session->asked, &question->node);
    if (question->done)
        question->done(question->context, result, err);
    free(question);
}

bool calls_take_reply(struct session *session, const struct reply_record *record)
{
    SCOPED(arena) arena = {0};
    struct value result = UNDEFINED;
    struct error err = {0};
    if (record->code)
        error_set(&err, (enum error_code)MIN(record->code, ERR_SYSTEM), "%.*s", SHOW(record->body));
    else if (!value_unpack(&arena, record->body, &result))
        return false;

    LIST_EACH(question, &session->asked, question, node) {
        if (question->id == record->id) {
            finish_question(session, question, result, record->code ? &err : NULL);
            return true;
        }
    }
    return false;
}

/* A link is freed only as its daemon stops. Only their callbacks could free these questions' contexts. */
static struct list unanswered __attribute__((used));

void calls_abandon(struct session *session, bool call_back)
{
    for (struct call *call; (call = LIST_HEAD_ITEM(&session->answering, call, node));) {
        list_remove(&session->answering, &call->node);
        call->session = NULL;
    }
    struct error err;
    error_set(&err, ERR_UNAVAILABLE, "%s went away before it answered", role_names[session->peer.role]);
    for (struct question *question; (question = LIST_HEAD_ITEM(&session->asked, question, node));) {
        if (call_back) {
            finish_question(session, question, UNDEFINED, &err);
        } else {
            list_remove(&session->asked, &question->node);
            list_append(&unanswered, &question->node);
        }
    }
}

static void list_alarms(void *context, struct call *call, struct value arguments)
{
    (void)context, (void)arguments;
    call_reply(call, alarm_list(call_arena(call)));
}

static void forget_alarms(void *context, struct call *call, struct value arguments)
{
    (void)context, (void)arguments;
    alarm_forget_history();
    call_reply(call, UNDEFINED);
}

const struct method *method_find(const struct method *methods, struct bytes name)
{
    for (; methods && methods->name; methods++)
        if (bytes_is(name, methods->name))
            return methods;
    return NULL;
}

bool calls_take_call(struct session *session, const struct link_options *options,
                     const struct call_record *record)
{
    static const struct method everywhere[] = {
        {"alarms.list", list_alarms}, {"alarms.forget", forget_alarms}, {0}};
    struct call *call = NEW(call);
    *call = (struct call){.session = session, .id = record->id};
    list_append(&session->answering, &call->node);

    struct value arguments;
    bool readable = value_unpack(&call->arena, arena_copy(&call->arena, record->arguments), &arguments);
    const struct method *method =
        method_find(options->methods, record->method) ?: method_find(everywhere, record->method);
    if (readable && method && !session->peer.remote)
        method->run(options->context, call, arguments);
    else
        call_refuse(call, ERR_DENIED, "%s does not take the call %.*s", role_names[options->role],
                    SHOW(record->method));
    return readable;
}

struct arena *call_arena(struct call *call)
{
    return &call->arena;
}

struct peer *call_peer(struct call *call)
{
    return call->session ? &call->session->peer : NULL;
}

static void answer(struct call *call, enum error_code code, struct bytes body)
{
    if (call->session) {
        peer_send(&call->session->peer, RECORD_REPLY, &(struct reply_record){call->id, code, body});
        list_remove(&call->session->answering, &call->node);
    }
    arena_release(&call->arena);
    free(call);
}

void call_reply(struct call *call, struct value result)
{
    SCOPED(buffer) packed = {0};
    value_pack(&packed, result);
    answer(call, ERR_NONE, buffer_bytes(&packed));
}

void call_fail(struct call *call, const struct error *err)
{
    answer(call, err->code ?: ERR_SYSTEM, bytes_of(err->message));
}

void call_refuse(struct call *call, enum error_code code, const char *format, ...)
{
    struct error err = {.code = code};
    va_list args;
    va_start(args, format);
    vsnprintf(err.message, sizeof(err.message), format, args);
    va_end(args);
    call_fail(call, &err);
}

void call_relay(void *call, struct value result, const struct error *err)
{
    if (err)
        call_fail(call, err);
    else
        call_reply(call, result);
}

void call_finish(void *call, const struct error *err)
{
    call_relay(call, UNDEFINED, err);
}
