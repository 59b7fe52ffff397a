#include "ruled/targets.h"

#include "ruled/checkpoint.h"
#include "ruled/patience.h"
#include "ruled/sources.h"

/* How long a question about one target waits for its first probe. */
enum { FIRST_PROBE_WAIT_MS = 500 };

/* A connector's, an action's or a source's object has one as its data. */
struct target {
    struct object *object;
    struct health health;
    struct node stale;
    struct outbox *outbox;     /* an action's */
    struct bridge *bridge;     /* a source's */
    struct bytes connector_id; /* of either */
};

static struct catalog *catalog;
static bool known;
static struct list
    stale; /* aimed once a whole change is in, since an action and its connector may come together */

static struct target *find_target(struct bytes kind, struct bytes id)
{
    struct object *object = catalog_find(catalog, (struct object_key){kind, BYTES(""), id});
    return object ? object->data : NULL;
}

static void mark_stale(struct target *target)
{
    if (!list_holds(&stale, &target->stale))
        list_append(&stale, &target->stale);
}

static void remove_target(struct target *target)
{
    if (list_holds(&stale, &target->stale))
        list_remove(&stale, &target->stale);
    if (target->outbox)
        outbox_retire(target->outbox);
    outbox_drop(target->outbox);
    bridge_free(target->bridge);
    health_release(&target->health);
    bytes_free(target->connector_id);
    free(target);
}

static void mark_users_stale(struct bytes connector_id)
{
    LIST_EACH(object, catalog_objects(catalog), object, node) {
        struct target *target = object->data;
        if (target && target->connector_id.data && bytes_equal(target->connector_id, connector_id))
            mark_stale(target);
    }
}

static void on_changed(void *context, struct object *object)
{
    (void)context;
    if (bytes_is(object->key.kind, "connection") || bytes_is(object->key.kind, "endpoint")) {
        outboxes_wake(); /* those of flows then aim themselves */
        return;
    }
    bool is_action = bytes_is(object->key.kind, "action");
    if (bytes_is(object->key.kind, "connector") && catalog)
        mark_users_stale(object->key.id);
    if (!object->doc.data) {
        remove_target(TAKE(object->data));
        return;
    }
    if (!object->data) {
        struct target *target = object->data = NEW(target);
        *target = (struct target){.object = object, .outbox = is_action ? outbox_hold(object->key.id) : NULL};
        if (bytes_is(object->key.kind, "source"))
            target->bridge = bridge_new(object->key.id, &target->health);
    }
    mark_stale(object->data);
}

static bool is_enabled(struct value doc)
{
    struct value enable = value_get(doc, "enable");
    return !value_is_set(enable) || value_is_true(enable);
}

static struct pairing pairing_of(struct value action)
{
    struct value pair = value_get(action, "pair");
    return (struct pairing){value_bytes(value_get(pair, "partner")),
                            value_is_true(value_get(pair, "is_cache")),
                            value_is_true(value_get(pair, "yields"))};
}

static void aim(struct target *target)
{
    SCOPED(arena) arena = {0};
    const struct object *object = target->object, *connector = object;
    struct value doc = object_value(object, &arena);
    if (target->outbox || target->bridge) {
        bytes_free(target->connector_id);
        target->connector_id = bytes_copy(value_bytes(value_get(doc, "connector")));
        connector =
            catalog_find(catalog, (struct object_key){BYTES("connector"), BYTES(""), target->connector_id});
    }
    struct destination to = {OUTBOX_STOPPED, kind_find(value_bytes(value_get(doc, "type"))),
                             .action = object->doc};
    struct value connector_doc = connector ? object_value(connector, &arena) : UNDEFINED;
    const char *alarm = arena_printf(&arena, "%s_unavailable:%s", object->key.kind.data, object->key.id.data);
    struct value source = UNDEFINED;
    struct error err;

    if (!resource_opts_load(value_get(doc, "resource_opts"), &arena, &to.options, &err) || !to.kind) {
        to.options = (struct resource_opts){.request_ttl.ms = FOREVER};
        health_set_off(&target->health, to.kind ? err.message : "this release does not know its type");
    } else if (!connector) {
        to.state = OUTBOX_UNLINKED;
        health_set_off(&target->health, "its connector does not exist");
    } else if (!is_enabled(doc) || !is_enabled(connector_doc)) {
        health_set_off(&target->health, is_enabled(doc) ? "its connector is disabled" : "it is disabled");
    } else if (target->bridge) {
        health_await(&target->health, alarm);
        source = OBJECT(&arena, {"connector_id", value_string(connector->key.id)},
                        {"connector", connector_doc}, {"source", doc});
    } else {
        to = (struct destination){OUTBOX_OPEN,    to.kind,     to.options,     connector->key.id,
                                  connector->doc, object->doc, pairing_of(doc)};
        health_watch(&target->health, alarm, to.connector_id,
                     OBJECT(&arena, {"connector_id", value_string(to.connector_id)},
                            {"connector", connector_doc}, {"action", target->outbox ? doc : UNDEFINED}),
                     to.options.health_check_interval.ms);
        target->health.outbox = target->outbox;
    }
    if (target->outbox)
        outbox_aim(target->outbox, &to);
    if (target->bridge)
        bridge_aim(target->bridge, to.kind, source);
}

/* Sources go first, since they decide how their connector dials. */
static void aim_stale(void)
{
    LIST_EACH(target, &stale, target, stale) {
        if (target->bridge) {
            list_remove(&stale, &target->stale);
            aim(target);
        }
    }
    LIST_EACH(target, &stale, target, stale) {
        list_remove(&stale, &target->stale);
        aim(target);
    }
}

bool targets_open(struct error *err)
{
    catalog = catalog_open("targets", checkpoint_store(), on_changed, NULL, err);
    SCOPED(arena) arena = {0};
    struct bytes heard;
    if (!catalog || !sources_open(err) || !checkpoint_recall("targets_known", &arena, &heard, err))
        return false;
    aim_stale();
    known = heard.len && !store_was_damaged(checkpoint_store());
    outboxes_set_moving(known);
    return true;
}

bool targets_are_known(void)
{
    return known;
}

struct catalog *targets_catalog(void)
{
    return catalog;
}

const struct health *targets_health(const struct object *object)
{
    return &((struct target *)object->data)->health;
}

void targets_apply(struct value change)
{
    catalog_apply(catalog, change);
    aim_stale();
    if (!known) {
        known = true;
        checkpoint_keep("targets_known", BYTES("yes"));
        outboxes_set_moving(true);
    }
}

void targets_on_trouble(struct outbox *outbox)
{
    struct target *action = find_target(BYTES("action"), outbox->queue.name);
    struct target *connector = action ? find_target(BYTES("connector"), action->connector_id) : NULL;
    if (!connector)
        return;
    bool failing = outbox->retry.failures;
    health_note_deliveries(&action->health, failing ? &outbox->retry.reason : NULL);
    if (failing == health_is_good(&connector->health))
        health_probe_now(&connector->health);
}

void targets_on_workers_changed(void)
{
    sources_on_workers_changed();
    LIST_EACH(object, catalog_objects(catalog), object, node) {
        struct target *target = object->data;
        if (target && !health_is_good(&target->health))
            health_probe_now(&target->health);
    }
}

static struct target *target_named(struct value arguments)
{
    return find_target(value_bytes(value_get(arguments, "kind")), value_bytes(value_get(arguments, "id")));
}

static struct value describe(const struct target *target, struct arena *arena)
{
    struct value status = health_describe(&target->health, arena);
    const char *hold_up = health_is_good(&target->health) ? bridge_hold_up(target->bridge) : NULL;
    return hold_up ? value_with(arena, status, "status_reason", value_text(hold_up)) : status;
}

static bool answer_status(struct call *call, struct value arguments, uint64_t mark, bool last_chance)
{
    (void)mark;
    struct target *one = target_named(arguments);
    if (one && !one->health.known && !last_chance)
        return false;
    struct builder statuses = builder_object(call_arena(call));
    if (one)
        builder_append(&statuses, one->object->key.id, describe(one, statuses.arena));
    if (!value_is_set(value_get(arguments, "id"))) {
        LIST_EACH(object, catalog_objects(catalog), object, node)
            if (object->data && bytes_equal(object->key.kind, value_bytes(value_get(arguments, "kind"))))
                builder_append(&statuses, object->key.id, describe(object->data, statuses.arena));
    }
    call_reply(call, statuses.value);
    return true;
}

void targets_status(void *context, struct call *call, struct value arguments)
{
    (void)context;
    answer_within(FIRST_PROBE_WAIT_MS, call, arguments, 0, answer_status);
}

/* Aiming afresh also ends a pause between retries. */
void targets_check(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct target *target = target_named(arguments);
    if (target && target->health.known && !(target->bridge && health_is_good(&target->health))) {
        mark_stale(target);
        if (!target->connector_id.data)
            mark_users_stale(target->object->key.id);
        aim_stale();
    }
    call_reply(call, UNDEFINED);
}

void targets_probe(void *context, struct call *call, struct value arguments)
{
    (void)context;
    health_ask_worker(value_bytes(value_get(arguments, "connector_id")), arguments, call_relay, call);
}

const char *targets_source_trouble(struct bytes id)
{
    const struct target *target = find_target(BYTES("source"), id);
    return !target || !target->health.known  ? "connecting"
           : health_is_good(&target->health) ? NULL
                                             : target->health.fault.message;
}

static struct bridge *bridge_named(struct value arguments)
{
    struct target *target = find_target(BYTES("source"), value_bytes(value_get(arguments, "id")));
    return target ? target->bridge : NULL;
}

void targets_source_metrics(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct arena *arena = call_arena(call);
    call_reply(call, OBJECT(arena, {"metrics", bridge_metrics(bridge_named(arguments), arena)}));
}

void targets_source_reset(void *context, struct call *call, struct value arguments)
{
    (void)context;
    bridge_reset(bridge_named(arguments));
    call_reply(call, UNDEFINED);
}
