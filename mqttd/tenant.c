#include "mqttd/tenant.h"

static struct map tenants;

struct tenant *tenant_get(struct bytes name)
{
    struct tenant *tenant = MAP_GET(&tenants, name, tenant, name);
    if (!tenant) {
        tenant = NEW(tenant);
        tenant->name = bytes_copy(name);
        map_add(&tenants, &tenant->name);
    }
    return tenant;
}

const struct map *tenant_all(void)
{
    return &tenants;
}
