#include "mqttd/session/receipt.h"

#include "mqttd/journal.h"
#include "mqttd/session/saved.h"

struct receipt {
    struct bytes key;
    uint16_t id;
};

static struct bytes key_of(const uint16_t *id)
{
    return (struct bytes){(const char *)id, sizeof(*id)};
}

static struct receipt *find(const struct session *session, uint16_t id)
{
    return session->receipts ? MAP_GET(session->receipts, key_of(&id), receipt, key) : NULL;
}

bool receipt_exists(const struct session *session, uint16_t id)
{
    return find(session, id) != NULL;
}

size_t receipt_count(const struct session *session)
{
    return session->receipts ? session->receipts->count : 0;
}

static void remember(struct session *session, uint16_t id)
{
    struct receipt *receipt = NEW(receipt);
    *receipt = (struct receipt){key_of(&receipt->id), id};
    if (!session->receipts)
        session->receipts = NEW(map);
    map_add(session->receipts, &receipt->key);
}

void receipt_add(struct session *session, uint16_t id)
{
    remember(session, id);
    if (session->saved)
        store_write(journal_store(), "REPLACE INTO receipts VALUES (?, ?)", SQL_INT(session->saved->number),
                    SQL_INT(id));
}

bool receipt_remove(struct session *session, uint16_t id)
{
    struct receipt *receipt = find(session, id);
    if (!receipt)
        return false;
    map_remove(session->receipts, &receipt->key);
    free(receipt);
    if (session->saved)
        store_write(journal_store(), "DELETE FROM receipts WHERE session = ? AND id = ?",
                    SQL_INT(session->saved->number), SQL_INT(id));
    return true;
}

void receipt_remove_all(struct session *session)
{
    if (!session->receipts)
        return;
    if (session->saved)
        store_write(journal_store(), "DELETE FROM receipts WHERE session = ?",
                    SQL_INT(session->saved->number));
    MAP_EACH(receipt, session->receipts, receipt, key)
        free(receipt);
    map_release(session->receipts);
    free(TAKE(session->receipts));
}

static void load_one(void *context, const struct value *columns)
{
    (void)context;
    struct session *session = session_find(tenant_get(value_bytes(columns[0])), value_bytes(columns[1]));
    if (session && !receipt_exists(session, (uint16_t)columns[2].integer))
        remember(session, (uint16_t)columns[2].integer);
}

bool receipts_load(struct error *err)
{
    return store_scan(
        journal_store(),
        "SELECT tenant, sessions.id, receipts.id FROM receipts JOIN sessions ON number = session", load_one,
        NULL, err);
}
