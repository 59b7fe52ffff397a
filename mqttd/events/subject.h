/* subject: the session that an event is about. */
#pragma once

#include "mqttd/access/identity.h"
#include "mqttd/client/client.h"

/* Borrows *peer. A session without a client has no peer, and only a user name that was proven. */
static inline struct origin subject_of(const struct session *session, struct remote_text *peer)
{
    return session->client ? client_origin(session->client, peer)
                           : (struct origin){.clientid = session->id,
                                             .tenant = session->tenant->name,
                                             .username = identity_name(session->identity)};
}
