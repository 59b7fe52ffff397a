#include "mqttd/access/account.h"

#include <sodium.h>

#include "common/password.h"

struct account *account_find(const struct tenant *tenant, struct bytes name)
{
    return MAP_GET(&tenant->accounts, name, account, name);
}

struct account *account_get(struct tenant *tenant, struct bytes name)
{
    struct account *account = account_find(tenant, name);
    if (!account) {
        account = NEW(account);
        *account = (struct account){tenant, bytes_copy(name)};
        map_add(&tenant->accounts, &account->name);
    }
    return account;
}

void account_free_if_unused(struct account *account)
{
    if (account->hash || account->identities.first)
        return;
    map_remove(&account->tenant->accounts, &account->name);
    bytes_free(account->name);
    free(account);
}

void fingerprint(struct bytes text, uint8_t out[32])
{
    static uint8_t key[crypto_generichash_KEYBYTES];
    if (sodium_is_zero(key, sizeof(key)))
        random_fill(key, sizeof(key));
    crypto_generichash(out, 32, (const uint8_t *)text.data, text.len, key, sizeof(key));
}

bool account_recognises(const struct account *account, struct bytes password)
{
    uint8_t given[sizeof(account->accepted)];
    if (!account || !account->hash)
        return false;
    fingerprint(password, given);
    return sodium_memcmp(given, account->accepted, sizeof(given)) == 0 ||
           secret_matches(account->hash, password);
}

void account_remember(struct account *account, const char *hash, struct bytes password)
{
    if (account && account->hash && strcmp(account->hash, hash) == 0)
        fingerprint(password, account->accepted);
}
