/* eviction: what becomes of clients and sessions whose user or tenant is changed or gone. */
#pragma once

#include "mqttd/access/account.h"
#include "mqttd/client/client.h"

/* These disconnect clients and end their sessions, without publishing their wills. */
void evict_session(struct session *session, enum mqtt_reason reason);
void evict_account(struct account *account); /* which must still have its hash */
void evict_tenant(struct tenant *tenant);    /* and its retained messages */
void evict_strays(void);                     /* of users and tenants that do not exist */

/* These only disconnect. */
void evict_password_holders(struct account *account);
void evict_clients(struct tenant *tenant);

/* So that no anonymous client goes on sending under what may now be a user's name. */
void forget_unproven_names(struct tenant *tenant);
