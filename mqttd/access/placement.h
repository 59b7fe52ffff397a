/* placement: which tenant a client belongs to, by [[tenants.rules]]. */
#pragma once

#include "mqttd/client/connect.h"

struct placement {
    struct tenant *tenant;
    /* The client's id chose the tenant, or a rule named one that does not exist: so a proof that is good in
     * every tenant says nothing of whether it belongs here. */
    bool by_client_id, missed;
};

MUST_USE bool placement_start(struct error *err);
struct placement placement_of(const struct admission *admission);
