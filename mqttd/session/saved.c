#include "mqttd/session/saved.h"

#include "common/clock.h"
#include "mqttd/access/identity.h"
#include "mqttd/journal.h"
#include "mqttd/session/queue.h"

static int64_t last_number;

void saved_add(struct session *session)
{
    session->saved = NEW(saved);
    *session->saved = (struct saved){.session = session, .number = ++last_number};
    session->saved->created_at = clock_wall();
}

void saved_write(struct session *session, const struct parcel *will)
{
    const struct saved *saved = session->saved;
    store_write(journal_store(), "REPLACE INTO sessions VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                SQL_INT(saved->number), SQL_TEXT(session->tenant->name), SQL_TEXT(session->id),
                SQL_INT(saved->expiry), SQL_INT(saved->left_at),
                SQL_INT(session->queue ? session->queue->first_unsent : 0), SQL_BLOB(parcel_pack(will)),
                SQL_BLOB(identity_pack(session->identity)));
    journal_ask();
}

void saved_remove(struct session *session)
{
    store_write(journal_store(), "DELETE FROM sessions WHERE number = ?", SQL_INT(session->saved->number));
    journal_ask();
    free(TAKE(session->saved));
}

enum { NUMBER, TENANT, ID, EXPIRY, LEFT_AT, SENT, WILL, IDENTITY, OLDEST, NEWEST };

static void load_one(void *context, const struct value *columns)
{
    (void)context;
    struct tenant *tenant = tenant_get(value_bytes(columns[TENANT]));
    struct bytes id = value_bytes(columns[ID]);
    if (!id.len || session_find(tenant, id))
        return;
    struct session *session = session_new(tenant, id);
    identity_restore(session, value_bytes(columns[IDENTITY]));
    struct saved *saved = session->saved = NEW(saved);
    *saved = (struct saved){
        .session = session,
        .number = columns[NUMBER].integer,
        .left_at = MIN(columns[LEFT_AT].integer, clock_steady()),
        .will = parcel_unpack(value_bytes(columns[WILL])),
        .expiry = session_cap_expiry((uint32_t)columns[EXPIRY].integer),
    };

    /* A client that was connected at a crash leaves now, and may have been sent anything. */
    uint64_t next = (uint64_t)MAX(columns[NEWEST].integer + 1, columns[SENT].integer);
    queue_restore(session, columns[OLDEST].integer < 0 ? next : columns[OLDEST].large, next,
                  saved->left_at ? columns[SENT].large : next);
    if (!saved->left_at) {
        saved->left_at = clock_steady();
        saved_write(session, saved->will);
    }
}

static void take_last_number(void *context, const struct value *columns)
{
    (void)context;
    last_number = columns[0].integer;
}

/* Damage can take a session's row and leave its others, which a new session must not inherit. */
static void remove_orphans(void)
{
    static const char *const statements[] = {
        "DELETE FROM subscriptions WHERE session NOT IN (SELECT number FROM sessions)",
        "DELETE FROM receipts WHERE session NOT IN (SELECT number FROM sessions)",
        "DELETE FROM deliveries WHERE session NOT IN (SELECT number FROM sessions)",
        "DELETE FROM deliveries WHERE parcel NOT IN (SELECT number FROM parcels)",
        "DELETE FROM parcels WHERE number NOT IN (SELECT parcel FROM deliveries)",
    };
    for (size_t i = 0; i < ARRAY_LEN(statements); i++)
        store_write(journal_store(), statements[i]);
    journal_ask();
}

bool saved_load(struct error *err)
{
    if (store_was_damaged(journal_store()))
        remove_orphans();
    return store_scan(journal_store(), "SELECT ifnull(max(number), 0) FROM sessions", take_last_number, NULL,
                      err) &&
           store_scan(journal_store(),
                      "SELECT number, tenant, id, expiry, left_at, sent, will, identity,"
                      "    (SELECT ifnull(min(sequence), -1) FROM deliveries WHERE session = number),"
                      "    (SELECT ifnull(max(sequence), -1) FROM deliveries WHERE session = number)"
                      " FROM sessions ORDER BY number DESC",
                      load_one, NULL, err);
}
