#include "sinkd/guard.h"

#include <uv.h>

static struct texts allowed_ranges;

void guards_start(struct texts allowed)
{
    allowed_ranges = allowed;
}

bool guard_admits(struct guard *guard, const struct sockaddr *address)
{
    if (network_is_public(address) || networks_hold(allowed_ranges, address))
        return guard->has_admitted = true;
    char text[INET6_ADDRSTRLEN] = "";
    uv_ip_name(address, text, sizeof(text));
    return error_set(&guard->refusal, ERR_DENIED,
                     "%s is a private address; to allow it, list its range in flows.allow_private", text);
}

const char *guard_refusal(const struct guard *guard)
{
    return guard->refusal.code && !guard->has_admitted ? guard->refusal.message : NULL;
}
