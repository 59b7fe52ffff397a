#include "apid/model/replica.h"

#include "apid/daemons.h"
#include "apid/http/wait.h"

enum { RETRY_MS = 1000 };

static void advance(struct replica *replica);

void replica_committed(struct replica *replica)
{
    replica->busy = false;
    advance(replica);
}

static void end_pause(struct timer *timer)
{
    replica_committed(CONTAINER_OF(timer, replica, pause));
}

static void pause_after(struct replica *replica, const struct error *err)
{
    replica->in_step = false;
    timer_start(&replica->pause, RETRY_MS);
    if (err->code != ERR_UNAVAILABLE)
        log_limited(LEVEL_WARN, "%s did not take the %s: %s", role_names[replica->holder], replica->name,
                    err->message);
}

static void call_holder(struct replica *replica, const char *method, struct value arguments, reply_fn *done)
{
    replica->busy = true;
    peer_call(daemon_peer(replica->holder), method,
              value_with(&replica->arena, arguments, "catalog", value_text(replica->name)), done, replica);
    replica->change = UNDEFINED;
    arena_release(&replica->arena);
}

static void on_applied(void *context, struct value result, const struct error *err)
{
    (void)result;
    struct replica *replica = context;
    if (err && err->code == ERR_CONFLICT && daemon_peer(replica->holder)) {
        log_info("%s holds other %s; sending it all of them", role_names[replica->holder], replica->name);
        replica->in_step = false;
        call_holder(replica, "catalog.apply", catalog_snapshot(replica->catalog, &replica->arena),
                    on_applied);
    } else if (err) {
        pause_after(replica, err);
    } else {
        replica->in_step = true;
        replica->busy = false;
        if (replica->follower) {
            replica->follower->held = false;
            advance(TAKE(replica->follower));
        }
        wait_recheck();
    }
}

static void on_whole(void *context)
{
    struct replica *replica = context;
    replica->whole = true;
    wait_recheck();
    replica_committed(replica);
}

static void on_snapshot(void *context, struct value snapshot, const struct error *err)
{
    struct replica *replica = context;
    if (err) {
        pause_after(replica, err);
        return;
    }
    size_t taken = 0;
    EACH_ITEM(item, value_get(snapshot, "objects")) {
        struct object_key key = catalog_item_key(*item);
        if (!catalog_find(replica->catalog, key) && !replica_imposes(replica, key)) {
            catalog_put(replica->catalog, key, value_bytes(value_get(*item, "doc")));
            taken++;
        }
    }
    if (taken)
        log_warn("took %zu missing %s back from %s", taken, replica->name, role_names[replica->holder]);
    store_write(replica->store, "INSERT OR IGNORE INTO whole_catalogs VALUES (?)",
                SQL_TEXT(bytes_of(replica->name)));
    store_commit(replica->store, on_whole, replica);
}

static struct value change_of(struct replica *replica, struct value objects)
{
    return OBJECT(&replica->arena, {"base", value_uint(catalog_digest(replica->catalog))},
                  {"objects", value_copy(&replica->arena, objects)});
}

static void advance(struct replica *replica)
{
    if (replica->busy || replica->held || !daemon_peer(replica->holder))
        return;
    if (!replica->whole)
        call_holder(replica, "catalog.snapshot", UNDEFINED, on_snapshot);
    else if (value_is_set(replica->change))
        call_holder(replica, "catalog.apply", replica->change, on_applied);
    else if (!replica->in_step) /* an empty change compares the digests */
        call_holder(replica, "catalog.apply", change_of(replica, value_array(NULL, 0)), on_applied);
}

void replica_link_changed(struct replica *replica)
{
    replica->in_step = false;
    if (timer_is_running(&replica->pause)) {
        timer_stop(&replica->pause);
        replica->busy = false;
    }
    advance(replica);
}

bool replica_is_settled(const struct replica *replica)
{
    return replica->in_step && !replica->busy;
}

void replica_impose(struct replica *replica, struct value item)
{
    if (!replica->imposed.arena)
        replica->imposed = builder_array(&replica->imposed_arena);
    builder_add(&replica->imposed, value_copy(&replica->imposed_arena, item));
    uint64_t before = catalog_digest(replica->catalog);
    catalog_put(replica->catalog, catalog_item_key(item), value_bytes(value_get(item, "doc")));
    if (catalog_digest(replica->catalog) != before)
        store_commit(replica->store, NULL, NULL);
}

bool replica_imposes(const struct replica *replica, struct object_key key)
{
    EACH_ITEM(item, replica->imposed.value) {
        struct object_key imposed = catalog_item_key(*item);
        if (bytes_equal(imposed.kind, key.kind) && bytes_equal(imposed.tenant, key.tenant) &&
            bytes_equal(imposed.id, key.id))
            return true;
    }
    return false;
}

void replica_change(struct replica *replica, struct value objects)
{
    replica->busy = true;
    replica->change = change_of(replica, objects);
    catalog_apply(replica->catalog, replica->change);
}

static void note_whole(void *context, const struct value *columns)
{
    struct replica *replica = context;
    replica->whole |= bytes_is(value_bytes(columns[0]), replica->name);
}

bool replica_open(struct replica *replica, struct error *err)
{
    replica->pause.run = end_pause;
    if (!store_was_damaged(replica->store))
        return store_scan(replica->store, "SELECT name FROM whole_catalogs", note_whole, replica, err);
    /* The next start will find no damage, and must still know that objects may be missing. */
    store_write(replica->store, "DELETE FROM whole_catalogs");
    store_commit(replica->store, NULL, NULL);
    store_wait(replica->store);
    return true;
}

void replica_close(struct replica *replica)
{
    timer_stop(&replica->pause);
    arena_release(&replica->arena);
    arena_release(&replica->imposed_arena);
    catalog_free(TAKE(replica->catalog));
}
