/* service: an HTTP service that says whether a client may connect, by [auth.http]. */
#pragma once

#include "mqttd/access/identity.h"
#include "mqttd/client/connect.h"

MUST_USE bool service_start(struct error *err);
bool service_is_configured(void);

/* Answers from its cache, with the grant in the arena. UNDECIDED means that it has taken over the admission,
 * which is judged again once the service has answered, or else refused. */
enum finding service_examine(struct admission *admission, const struct tenant *tenant, struct arena *arena,
                             struct grant *grant);
