/* admit: who may connect, to which tenant, and under which name. */
#pragma once

#include "mqttd/client/connect.h"

/* Takes over the admission, and accepts or refuses it, now or later. Whoever has had it wait for a fact gives
 * it here again, since users and tenants may have changed meanwhile. */
void admit(struct admission *admission);

void admit_waiting(void); /* the directory or the token keys have come */
