#include "mqttd/access/placement.h"

#include "mqttd/access/facts.h"
#include "mqttd/access/rulebook.h"
#include "mqttd/config.h"

static const struct template **expressions;

bool placement_start(struct error *err)
{
    static struct arena arena;
    const struct tenant_rule *rules = config->tenants.rules.items;
    expressions = arena_alloc(&arena, config->tenants.rules.count * sizeof(const struct template *));
    for (size_t i = 0; i < config->tenants.rules.count; i++) {
        expressions[i] =
            facts_compile(&arena, rules[i].expression, PLACE_TEXT, CHOICES("username", "clientid"), err);
        if (!expressions[i])
            return error_prefix(err, "tenants.rules[%zu].expression", i);
    }
    return true;
}

static bool is_for(const struct tenant_rule *rule, const struct admission *admission)
{
    return (!rule->listener ||
            bytes_is(bytes_of(rule->listener), admission->client->connection.listener->name)) &&
           (!rule->username || pattern_matches(bytes_of(rule->username), admission->connect.username));
}

struct placement placement_of(const struct admission *admission)
{
    const struct tenant_rule *rules = config->tenants.rules.items;
    struct placement placement = {tenant_get(BYTES(""))};
    for (size_t i = 0; admission->connect.username.len && i < config->tenants.rules.count; i++) {
        SCOPED(arena) arena = {0};
        struct scope scope = facts_of(&arena, admission, placement.tenant);
        struct bytes name =
            is_for(&rules[i], admission) ? facts_render(expressions[i], &scope) : (struct bytes){0};
        if (!name.data)
            continue;
        struct tenant *tenant =
            MAP_GET(tenant_all(), bytes_is(name, "default") ? BYTES("") : name, tenant, name);
        placement.by_client_id |= facts_are_used(rules[i].expression, "clientid");
        if (name.len && tenant && tenant->exists)
            return (struct placement){tenant, placement.by_client_id};
        placement.missed = true;
    }
    return placement;
}
