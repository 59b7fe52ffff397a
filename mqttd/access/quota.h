/* quota: how much a user and a tenant may have. */
#pragma once

#include "mqttd/access/identity.h"

void quota_count_connection(const struct session *session, int change);

/* For a client that takes the place of `old`, which may be NULL, as may its identity. */
bool quota_admits_client(const struct tenant *tenant, const struct identity *identity,
                         const struct session *old);

/* Counts one message. After false the client is to be stalled; it is tried again when its turn may have come.
 */
bool quota_admits_publish(const struct identity *identity);

bool quota_admits_retained(const struct tenant *tenant, const struct message *message);
