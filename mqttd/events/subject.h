/* subject: the session that an event is about. */
#pragma once

#include "mqttd/client/client.h"

/* Borrows *peer. A session without a client has neither a user name nor a peer. */
static inline struct origin subject_of(const struct session *session, struct remote_text *peer)
{
    return session->client ? client_origin(session->client, peer)
                           : (struct origin){.clientid = session->id, .tenant = session->tenant->name};
}
