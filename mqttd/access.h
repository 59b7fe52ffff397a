/* access: who may connect, and what they may do. Each question is answered here and nowhere else. */
#pragma once

#include "mqttd/client/connect.h"

/* Calls admission_finish() exactly once, now or later. */
void access_admit(struct admission *admission);

bool access_may_publish(const struct client *client,
                        const struct mqtt_publish *publish);                 /* or leave as a will */
bool access_may_subscribe(const struct client *client, struct bytes filter); /* without any "$share/name/" */
