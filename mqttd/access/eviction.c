#include "mqttd/access/eviction.h"

#include "mqttd/access/identity.h"
#include "mqttd/routing/retained.h"
#include "mqttd/session/saved.h"

void evict_session(struct session *session, enum mqtt_reason reason)
{
    bool outlasts_client = !session->client || (session->saved && session->saved->expiry);
    if (session->saved)
        parcel_drop(TAKE(session->saved->will));
    if (session->client) {
        parcel_drop(TAKE(session->client->will));
        client_end(session->client, reason);
    }
    if (outlasts_client)
        session_end(session);
}

void evict_account(struct account *account)
{
    LIST_EACH(identity, &account->identities, identity, node)
        evict_session(identity->session, MQTT_NOT_AUTHORIZED);
}

void evict_password_holders(struct account *account)
{
    LIST_EACH(identity, &account->identities, identity, node)
        if (identity->proof == PROOF_PASSWORD && identity->session->client)
            client_end(identity->session->client, MQTT_NOT_AUTHORIZED);
}

/* `visit` may end the session that it is given. */
static void visit_sessions(struct tenant *tenant, void (*visit)(struct session *session))
{
    VECTOR(struct session *) sessions = {0};
    MAP_EACH(session, &tenant->sessions, session, id)
        VECTOR_ADD(&sessions, session);
    VECTOR_EACH(session, &sessions)
        visit(*session);
    free(sessions.items);
}

static void evict_any(struct session *session)
{
    evict_session(session, MQTT_NOT_AUTHORIZED);
}

void evict_tenant(struct tenant *tenant)
{
    visit_sessions(tenant, evict_any);
    retained_clear(tenant);
}

static void evict_if_stray(struct session *session)
{
    const struct identity *identity = session->identity;
    if (identity && identity->proof == PROOF_PASSWORD && !identity->account->hash)
        evict_any(session);
}

void evict_strays(void)
{
    MAP_EACH(tenant, tenant_all(), tenant, name) {
        if (tenant->exists)
            visit_sessions(tenant, evict_if_stray);
        else
            evict_tenant(tenant);
    }
}

static void disconnect(struct session *session)
{
    if (session->client)
        client_end(session->client, MQTT_ADMINISTRATIVE_ACTION);
}

void evict_clients(struct tenant *tenant)
{
    visit_sessions(tenant, disconnect);
}

void forget_unproven_names(struct tenant *tenant)
{
    MAP_EACH(session, &tenant->sessions, session, id)
        if (session->client && !session->identity)
            free((void *)TAKE(session->client->username));
}
