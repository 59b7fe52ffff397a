#include "mqttd/access/directory.h"

#include "mqttd/access/admit.h"
#include "mqttd/access/eviction.h"
#include "mqttd/access/rulebook.h"
#include "mqttd/config.h"
#include "mqttd/journal.h"

static struct catalog *catalog;
static bool whole, closed;
static uint64_t last_ticket;

static void follow_tenant(struct object *object, struct value doc)
{
    bool is_default = bytes_is(object->key.id, "default"), exists = is_default || value_is_set(doc);
    struct tenant *tenant = tenant_get(is_default ? BYTES("") : object->key.id);
    /* Also when it is made: its namesake's rules may have republished since that was deleted. */
    if (whole && tenant->exists != exists)
        evict_tenant(tenant);
    tenant->exists = exists;
    tenant->max_sessions = value_get(doc, "max_sessions").integer;
}

static void follow_user(struct object *object, struct value doc)
{
    struct tenant *tenant = tenant_get(object->key.tenant);
    struct account *account = account_get(tenant, object->key.id);
    struct bytes hash = value_bytes(value_get(doc, "hash"));
    struct value quotas = value_get(doc, "quotas");
    if (!account->hash && tenant->users++ == 0)
        forget_unproven_names(tenant);
    if (!hash.data || !bytes_is(hash, account->hash)) {
        /* It keeps its old hash until after this, and so outlasts its last session. */
        if (account->hash)
            (hash.data ? evict_password_holders : evict_account)(account);
        free(account->hash);
        account->hash = hash.data ? xstrdup(hash.data) : NULL;
        memset(account->accepted, 0, sizeof(account->accepted));
    }
    tenant->users -= !account->hash;
    account->superuser = value_is_true(value_get(doc, "is_superuser"));
    account->paid_until = 0;
    account->quotas = (struct user_quotas){value_get(quotas, "max_connections").integer,
                                           value_get(quotas, "max_publish_rate").integer,
                                           value_get(quotas, "max_publish_burst").integer};
    account_free_if_unused(account);
}

static void follow_acl(struct object *object, struct value doc)
{
    struct tenant *tenant = tenant_get(object->key.tenant);
    rulebook_remove(tenant, object->data);
    object->data = object->doc.data && config->auth.enabled ? rulebook_add(tenant, doc) : NULL;
}

static void follow_change(void *context, struct object *object)
{
    static const struct {
        const char *kind;
        void (*follow)(struct object *object, struct value doc);
    } followers[] = {{"tenant", follow_tenant}, {"user", follow_user}, {"acl", follow_acl}};
    (void)context;
    SCOPED(arena) arena = {0};
    for (size_t i = 0; i < ARRAY_LEN(followers); i++)
        if (bytes_is(object->key.kind, followers[i].kind))
            followers[i].follow(object, object->doc.data ? object_value(object, &arena) : UNDEFINED);
}

static void compare_digest(void *context, const struct value *columns)
{
    (void)context;
    whole = columns[0].large == catalog_digest(catalog);
}

/* The digest is stored with each change, so a row that was lost in any way shows, at every later start too.
 */
bool directory_open(struct error *err)
{
    tenant_get(BYTES(""))->exists = true;
    catalog = catalog_open("access", journal_store(), follow_change, NULL, err);
    if (!catalog)
        return false;
    if (!store_was_damaged(journal_store()))
        return store_scan(journal_store(), "SELECT digest FROM access_digest", compare_digest, NULL, err);
    store_write(journal_store(), "DELETE FROM access_digest");
    journal_ask();
    return true;
}

void directory_close(void)
{
    closed = true;
}

const struct catalog *directory_catalog(void)
{
    return catalog;
}

bool directory_is_whole(void)
{
    return !closed && (whole || !config->auth.enabled);
}

bool directory_apply(struct value change, struct error *err)
{
    if (!catalog_check_base(catalog, change, err))
        return false;
    uint64_t before = catalog_digest(catalog);
    catalog_apply(catalog, change);
    if (whole && catalog_digest(catalog) == before)
        return true;
    store_write(journal_store(), "REPLACE INTO access_digest VALUES (1, ?)",
                SQL_INT(catalog_digest(catalog)));
    last_ticket = journal_ask();
    if (!whole) {
        whole = true;
        evict_strays();
        admit_waiting();
    }
    return true;
}

uint64_t directory_ticket(void)
{
    return last_ticket;
}
