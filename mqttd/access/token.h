/* token: a JSON Web Token in the place of a password, by [auth.jwt]. */
#pragma once

#include "mqttd/access/identity.h"
#include "mqttd/client/connect.h"

MUST_USE bool token_start(struct error *err);
bool token_is_configured(void);

/* The grant lies in the arena. UNDECIDED means that keys are being fetched; admit_waiting() is called after.
 */
enum finding token_examine(const struct admission *admission, const struct tenant *tenant,
                           struct arena *arena, struct grant *grant);
