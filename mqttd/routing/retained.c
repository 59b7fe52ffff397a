#include "mqttd/routing/retained.h"

#include "mqttd/figures.h"
#include "mqttd/journal.h"

enum { SAVE_EVERY_MS = 2000, CHANGES_PER_STEP = 5000, STEP_MS = 10 };

/* A topic whose row is out of date. */
struct change {
    struct bytes key; /* the topic, a NUL and the tenant's name */
    struct node node;
};

static void expire(struct deadline *deadline);
static void save_changes(struct timer *timer);

static struct schedule expiries = {.due = expire};
static struct map changes;
static struct list change_order;
static struct timer save_timer = {.run = save_changes};

static void save(struct tenant *tenant, struct bytes topic)
{
    struct parcel *parcel = trie_get(&tenant->retained, topic);
    if (parcel)
        store_write(
            journal_store(),
            "INSERT INTO retained VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET parcel = excluded.parcel",
            SQL_TEXT(tenant->name), SQL_TEXT(topic), SQL_BLOB(parcel_pack(parcel)));
    else
        store_write(journal_store(), "DELETE FROM retained WHERE tenant = ? AND topic = ?",
                    SQL_TEXT(tenant->name), SQL_TEXT(topic));
}

static void save_oldest(size_t most)
{
    for (struct change *change; most-- && (change = LIST_HEAD_ITEM(&change_order, change, node));) {
        struct bytes tenant = change->key;
        struct bytes topic = bytes_cut(&tenant, '\0');
        save(tenant_get(tenant), topic);
        list_remove(&change_order, &change->node);
        map_remove(&changes, &change->key);
        bytes_free(change->key);
        free(change);
    }
}

void retained_save(void)
{
    save_oldest(SIZE_MAX);
}

/* Many changes go in steps, so that no turn and no commit is long. */
static void save_changes(struct timer *timer)
{
    if (!journal_is_full() && !journal_is_behind()) {
        save_oldest(CHANGES_PER_STEP);
        journal_ask();
    }
    if (changes.count)
        timer_start(timer, changes.count >= CHANGES_PER_STEP && !journal_is_full() ? STEP_MS : SAVE_EVERY_MS);
}

static void save_later(struct tenant *tenant, struct bytes topic)
{
    static struct buffer key;
    buffer_clear(&key);
    buffer_add(&key, topic);
    buffer_add_char(&key, '\0');
    buffer_add(&key, tenant->name);
    if (map_find(&changes, buffer_bytes(&key)))
        return;
    struct change *change = NEW(change);
    change->key = bytes_copy(buffer_bytes(&key));
    map_add(&changes, &change->key);
    list_append(&change_order, &change->node);
    if (changes.count == CHANGES_PER_STEP)
        timer_start(&save_timer, STEP_MS);
    else if (!timer_is_running(&save_timer))
        timer_start(&save_timer, SAVE_EVERY_MS);
}

/* Takes over the hold on `parcel`, which may be NULL. Returns whether anything changed. */
static bool replace(struct tenant *tenant, struct bytes topic, struct parcel *parcel)
{
    struct parcel *old = trie_get(&tenant->retained, topic);
    bool changed = old || parcel;
    figures.retained += (uint64_t)(!old - !parcel);
    tenant->retained_count += (uint32_t)(!old - !parcel);
    tenant->retained_bytes += (parcel ? parcel_size(parcel) : 0) - (old ? parcel_size(old) : 0);
    trie_set(&tenant->retained, topic, parcel);
    if (parcel && parcel->expires)
        schedule_set(&expiries, &parcel->deadline, parcel->expires);
    if (old)
        schedule_cancel(&expiries, &old->deadline);
    parcel_drop(old);
    return changed;
}

static void expire(struct deadline *deadline)
{
    const struct message *message = &CONTAINER_OF(deadline, parcel, deadline)->message;
    struct tenant *tenant = tenant_get(message->origin.tenant);
    save_later(tenant, message->topic);
    replace(tenant, message->topic, NULL);
}

void retained_put(struct tenant *tenant, struct parcel *parcel)
{
    struct bytes topic = parcel->message.topic;
    bool changed = replace(tenant, topic, parcel->message.payload.len ? parcel_hold(parcel) : NULL);
    if (parcel_qos(parcel))
        save(tenant, topic);
    else if (changed)
        save_later(tenant, topic);
}

struct parcels {
    VECTOR(struct parcel *) all;
};

static void collect(void *parcels, void *parcel)
{
    VECTOR_ADD(&((struct parcels *)parcels)->all, parcel);
}

void retained_clear(struct tenant *tenant)
{
    struct parcels parcels = {0};
    trie_each(&tenant->retained, collect, &parcels);
    VECTOR_EACH(parcel, &parcels.all)
        replace(tenant, (*parcel)->message.topic, NULL);
    free(parcels.all.items);
    store_write(journal_store(), "DELETE FROM retained WHERE tenant = ?", SQL_TEXT(tenant->name));
}

static void load_one(void *context, const struct value *columns)
{
    (void)context;
    struct parcel *parcel = parcel_unpack(value_bytes(columns[0]));
    if (parcel)
        replace(tenant_get(parcel->message.origin.tenant), parcel->message.topic, parcel);
}

bool retained_load(struct error *err)
{
    return store_scan(journal_store(), "SELECT parcel FROM retained", load_one, NULL, err);
}
