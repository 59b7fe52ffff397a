/* account: a username within a tenant. It exists while a user of that name is stored, or a session has proven
 * it. */
#pragma once

#include "common/list.h"
#include "mqttd/tenant.h"
#include "proto/access.h"

struct account {
    struct tenant *tenant;
    struct bytes name;
    struct list identities;
    uint32_t connections;
    int64_t paid_until; /* for its publish rate: nanoseconds, by uv_hrtime() */

    /* A stored user's. */
    char *hash; /* NULL if there is none */
    bool superuser;
    struct user_quotas quotas;
    uint8_t accepted[32]; /* the fingerprint of the password that last matched the hash */
};

struct account *account_find(const struct tenant *tenant, struct bytes name);
struct account *account_get(struct tenant *tenant, struct bytes name); /* makes it if need be */
void account_free_if_unused(struct account *account);

/* A hash under a key that never leaves this process. */
void fingerprint(struct bytes text, uint8_t out[32]);

/* Whether the password is right, as far as can be told at once. Both accept NULL. */
bool account_recognises(const struct account *account, struct bytes password);
void account_remember(struct account *account, const char *hash,
                      struct bytes password); /* if that is still its hash */
