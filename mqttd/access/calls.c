#include "mqttd/access/calls.h"

#include "mqttd/access/eviction.h"

static struct tenant *tenant_of(struct value arguments)
{
    return tenant_get(value_bytes(value_get(arguments, "tenant")));
}

void call_tenant_clients(void *context, struct call *call, struct value arguments)
{
    (void)context;
    const struct tenant *tenant = tenant_of(arguments);
    struct builder ids = builder_array(call_arena(call));
    MAP_EACH(session, &tenant->sessions, session, id)
        builder_add(&ids, value_string(session->id));
    call_reply(call, ids.value);
}

void call_tenant_count(void *context, struct call *call, struct value arguments)
{
    (void)context;
    call_reply(call, OBJECT(call_arena(call), {"count", value_uint(tenant_of(arguments)->sessions.count)}));
}

void call_tenant_kick(void *context, struct call *call, struct value arguments)
{
    (void)context;
    evict_clients(tenant_of(arguments));
    call_reply(call, UNDEFINED);
}
