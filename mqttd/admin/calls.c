#include "mqttd/admin/calls.h"

#include "mqttd/journal.h"

struct bytes text_argument(struct value arguments, const char *name)
{
    return value_bytes(value_get(arguments, name));
}

struct tenant *tenant_argument(struct value arguments)
{
    return tenant_get(text_argument(arguments, "tenant"));
}

struct session *session_argument(struct call *call, struct value arguments)
{
    struct bytes id = text_argument(arguments, "clientid");
    struct session *session = session_find(tenant_argument(arguments), id);
    if (!session)
        call_refuse(call, ERR_NOT_FOUND, "there is no client \"%.*s\"", SHOW(id));
    return session;
}

struct late_reply {
    struct waiter waiter;
    struct call *call;
    struct value result;
};

static void send_late_reply(struct waiter *waiter)
{
    struct late_reply *late = CONTAINER_OF(waiter, late_reply, waiter);
    call_reply(late->call, late->result);
}

void reply_after_commit(struct call *call, uint64_t ticket, struct value result)
{
    struct late_reply *late = ARENA_NEW(call_arena(call), late_reply);
    *late = (struct late_reply){.waiter.run = send_late_reply, .call = call, .result = result};
    if (journal_has(ticket))
        send_late_reply(&late->waiter);
    else
        journal_wait(&late->waiter, ticket);
}
