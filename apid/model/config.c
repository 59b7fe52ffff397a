#include "apid/model/config.h"

#include "apid/auth.h"
#include "apid/flow/index.h"
#include "apid/http/wait.h"
#include "apid/model/replica.h"
#include "apid/model/tenant.h"
#include "apid/model/uses.h"
#include "common/clock.h"
#include "common/json.h"

enum { MAX_ID_LEN = 256, QUEUE_MS = 30000, COMEBACK_MS = 30000 };

/* The last is apid's alone; each of the others has a replica. */
enum catalog_id { RULES, TARGETS, ACCESS, OWN, CATALOGS };

static const struct {
    const char *name;
    enum catalog_id catalog;
} object_kinds[] = {
    [OBJECT_RULE] = {"rule", RULES},
    [OBJECT_CONNECTOR] = {"connector", TARGETS},
    [OBJECT_ACTION] = {"action", TARGETS},
    [OBJECT_COUNTER] = {"counter", OWN},
    [OBJECT_KEY] = {"key", OWN},
    [OBJECT_TENANT] = {"tenant", ACCESS},
    [OBJECT_USER] = {"user", ACCESS},
    [OBJECT_ACL] = {"acl", ACCESS},
    [OBJECT_STREAM] = {"stream", RULES},
    [OBJECT_SETTINGS] = {"settings", OWN},
    [OBJECT_DEFINITION] = {"definition", RULES},
    [OBJECT_FLOW] = {"flow", RULES},
    [OBJECT_CONNECTION] = {"connection", TARGETS},
    [OBJECT_ENDPOINT] = {"endpoint", TARGETS},
    [OBJECT_SOURCE] = {"source", TARGETS},
};

static struct store *store;
static struct catalog *own_catalog;
static struct replica replicas[OWN] = {
    [RULES] = {"rules", ROLE_MQTTD}, [TARGETS] = {"targets", ROLE_RULED}, [ACCESS] = {"access", ROLE_MQTTD}};
static int64_t last_order;

/* One request's way through the queue. */
struct turn {
    struct wait wait;
    handler_fn *next;
    struct builder staged[CATALOGS];
    bool committed;
    bool is_on_trial;
    uint32_t tried[CATALOGS]; /* how much of .staged the trial has applied */
    size_t trial_changes;
    struct builder trial_definitions; /* their documents, by id */
};

static struct turn *current;

static struct catalog *catalog_at(enum catalog_id id)
{
    return id == OWN ? own_catalog : replicas[id].catalog;
}

static struct catalog *catalog_of(enum object_kind kind)
{
    return catalog_at(object_kinds[kind].catalog);
}

static struct object_key key_of(struct bytes tenant, enum object_kind kind, struct bytes id)
{
    return (struct object_key){bytes_of(object_kind_name(kind)), tenant, id};
}

static void follow_access(void *context, struct object *object)
{
    (void)context;
    SCOPED(arena) arena = {0};
    tenant_note_change(object);
    if (object->doc.data && bytes_is(object->key.kind, "acl")) {
        int64_t order = value_get(object_value(object, &arena), "order").integer;
        last_order = MAX(last_order, order);
    }
}

static void follow_uses(void *context, struct object *object)
{
    uses_update(context, object);
    flows_note_change(object);
}

int64_t config_next_order(void)
{
    return ++last_order;
}

const char *object_kind_name(enum object_kind kind)
{
    return object_kinds[kind].name;
}

static void follow_keys(void *context, struct object *object)
{
    (void)context;
    if (bytes_is(object->key.kind, object_kind_name(OBJECT_KEY)))
        auth_note_key(object);
}

/* What is left of a damaged store may date from before a key was revoked, and no daemon has a copy. */
static void disable_keys(void)
{
    CONFIG_EACH(key, OBJECT_KEY) {
        SCOPED(arena) arena = {0};
        struct value doc = value_with(&arena, object_value(key, &arena), "enable", value_bool(false));
        catalog_put(own_catalog, key->key, json_text(&arena, doc));
        log_warn("the store was damaged, so the API key \"%s\" is disabled", key->key.id.data);
    }
    store_commit(store, NULL, NULL);
    store_wait(store);
}

bool config_open(const char *dir, struct error *err)
{
    static const char *const migrations[] = {CATALOG_SCHEMA REPLICA_SCHEMA, NULL};
    static const struct store_spec spec = {"apid", migrations};
    store = store_open(dir, &spec, err);
    bool salvaged = store && store_was_damaged(store); /* before a row can fail its checksum */
    own_catalog = store ? catalog_open("own", store, follow_keys, NULL, err) : NULL;
    if (!own_catalog)
        return false;
    if (salvaged)
        disable_keys();
    for (struct replica *replica = replicas; replica < replicas + OWN; replica++) {
        replica->store = store;
        replica->catalog = catalog_open(
            replica->name, store, replica == &replicas[ACCESS] ? follow_access : follow_uses, NULL, err);
        if (!replica->catalog)
            return false;
    }
    return replica_open(&replicas[RULES], err) && replica_open(&replicas[TARGETS], err) &&
           replica_open(&replicas[ACCESS], err);
}

void config_close(void)
{
    for (struct replica *replica = replicas; replica < replicas + OWN; replica++) {
        LIST_EACH(object, catalog_objects(replica->catalog), object, node)
            uses_forget(object);
        replica_close(replica);
    }
    catalog_free(TAKE(own_catalog));
    store_free(TAKE(store));
}

struct store *config_store(void)
{
    return store;
}

void config_link_changed(enum role role)
{
    for (struct replica *replica = replicas; replica < replicas + OWN; replica++)
        if (replica->holder == role)
            replica_link_changed(replica);
}

bool config_is_in_step(enum role role)
{
    for (const struct replica *replica = replicas; replica < replicas + OWN; replica++)
        if (replica->holder == role && !replica->in_step)
            return false;
    return true;
}

bool config_is_settled(enum object_kind kind)
{
    return replica_is_settled(&replicas[object_kinds[kind].catalog]);
}

uint64_t config_digest(enum object_kind kind)
{
    return catalog_digest(catalog_of(kind));
}

bool config_check_id(struct bytes id, struct error *err)
{
    for (size_t i = 0; i < id.len; i++)
        if ((unsigned char)id.data[i] < ' ')
            return error_set(err, ERR_INVALID, "cannot hold control characters");
    return (bytes_trim(id).len && id.len <= MAX_ID_LEN) ||
           error_set(err, ERR_INVALID, "must be 1 to %d bytes long, and not blank", MAX_ID_LEN);
}

const struct object *config_find(enum object_kind kind, struct bytes id)
{
    return config_find_in(BYTES(""), kind, id);
}

const struct object *config_find_in(struct bytes tenant, enum object_kind kind, struct bytes id)
{
    return catalog_find(catalog_of(kind), key_of(tenant, kind, id));
}

const struct object *config_next(enum object_kind kind, const struct object *previous)
{
    struct node *node = previous ? previous->node.next : catalog_objects(catalog_of(kind))->first;
    while (node && !bytes_is(LIST_ITEM(node, object, node)->key.kind, object_kind_name(kind)))
        node = node->next;
    return LIST_ITEM(node, object, node);
}

static bool wait_for(struct turn *turn, bool (*ready)(struct wait *), bool (*proceed)(struct wait *),
                     int64_t deadline)
{
    turn->wait = (struct wait){turn->wait.request, ready, proceed};
    return wait_until(&turn->wait, deadline);
}

static bool refuse_for_absence(struct wait *wait, const struct replica *replica)
{
    return error_set(&wait->request->err, ERR_UNAVAILABLE,
                     CONTAINER_OF(wait, turn, wait)->committed
                         ? "the change is stored, and takes effect when %s is back"
                         : "%s is not running, so nothing was changed; try again",
                     role_names[replica->holder]);
}

static void end_turn(struct request *request)
{
    request->ending = NULL;
    current = NULL;
    wait_recheck();
}

static bool is_free(struct wait *wait)
{
    return !current || store_trouble(store) ||
           error_set(&wait->request->err, ERR_UNAVAILABLE, "earlier changes are still under way; try again");
}

/* A change cannot be judged against a catalog that may lack objects. */
static bool catalogs_are_whole(struct wait *wait)
{
    for (const struct replica *replica = replicas; replica < replicas + OWN; replica++)
        if (!replica->whole)
            return refuse_for_absence(wait, replica);
    return true;
}

static bool run_next(struct wait *wait)
{
    return CONTAINER_OF(wait, turn, wait)->next(wait->request);
}

static bool begin_turn(struct wait *wait)
{
    struct request *request = wait->request;
    if (store_trouble(store)) {
        request->err = *store_trouble(store);
        return error_prefix(&request->err, "the configuration cannot be stored");
    }
    current = CONTAINER_OF(wait, turn, wait);
    request->ending = end_turn;
    return wait_for(current, catalogs_are_whole, run_next, request->arrived + PATIENCE_MS);
}

bool config_take_turn(struct request *request, handler_fn *handler)
{
    struct turn *turn = ARENA_NEW(&request->arena, turn);
    turn->wait.request = request;
    turn->next = handler;
    for (enum catalog_id id = 0; id < CATALOGS; id++)
        turn->staged[id] = builder_array(&request->arena);
    return wait_for(turn, is_free, begin_turn, request->arrived + QUEUE_MS);
}

void config_stage(enum object_kind kind, struct bytes id, struct value doc)
{
    config_stage_in(BYTES(""), kind, id, doc);
}

void config_stage_in(struct bytes tenant, enum object_kind kind, struct bytes id, struct value doc)
{
    struct arena *arena = &current->wait.request->arena;
    struct bytes text = value_is_set(doc) ? json_text(arena, doc) : (struct bytes){0};
    builder_add(&current->staged[object_kinds[kind].catalog],
                catalog_item(arena, key_of(arena_copy(arena, tenant), kind, arena_copy(arena, id)), text));
}

static bool holders_are_settled(struct wait *wait)
{
    for (enum catalog_id id = 0; id < OWN; id++)
        if (current->staged[id].value.len && !replica_is_settled(&replicas[id]))
            return refuse_for_absence(wait, &replicas[id]);
    return true;
}

static bool finish_turn(struct wait *wait)
{
    end_turn(wait->request);
    return run_next(wait);
}

/* Rows of a rule that ran before ruled had its action would be dead letters. */
static void hold_rules_for_targets(void)
{
    replicas[TARGETS].follower = &replicas[RULES];
    replicas[RULES].held = true;
}

static void on_committed(void *context)
{
    struct turn *turn = context;
    turn->committed = true;
    if (turn->trial_changes && turn->staged[TARGETS].value.len)
        hold_rules_for_targets();
    for (enum catalog_id id = 0; id < OWN; id++)
        if (turn->staged[id].value.len)
            replica_committed(&replicas[id]);
    wait_for(turn, holders_are_settled, finish_turn, clock_steady() + COMEBACK_MS);
}

static bool commit_staged(struct wait *wait)
{
    for (enum catalog_id id = 0; id < OWN; id++)
        if (current->staged[id].value.len)
            replica_change(&replicas[id], current->staged[id].value);
    catalog_apply(own_catalog,
                  OBJECT(&wait->request->arena, {"base", value_uint(catalog_digest(own_catalog))},
                         {"objects", current->staged[OWN].value}));
    store_commit(store, on_committed, current);
    return true;
}

bool config_spares_imposed(struct error *err)
{
    for (enum catalog_id id = 0; id < OWN; id++)
        EACH_ITEM(item, current->staged[id].value)
            if (replica_imposes(&replicas[id], catalog_item_key(*item)))
                return error_set(err, ERR_CONFLICT,
                                 "%.*s belongs to [webhook] in the configuration file; change it there",
                                 SHOW(catalog_item_key(*item).id));
    return true;
}

bool config_is_imposed(enum object_kind kind, const struct object *object)
{
    enum catalog_id id = object_kinds[kind].catalog;
    return id != OWN && replica_imposes(&replicas[id], object->key);
}

static bool all_are_settled(struct wait *wait)
{
    for (const struct replica *replica = replicas; replica < replicas + OWN; replica++)
        if (!replica_is_settled(replica))
            return refuse_for_absence(wait, replica);
    return true;
}

static bool start_trial(struct wait *wait)
{
    current->is_on_trial = true;
    current->trial_definitions = builder_object(&wait->request->arena);
    for (enum catalog_id id = 0; id < CATALOGS; id++)
        catalog_begin_trial(catalog_at(id), &wait->request->arena);
    for (struct replica *replica = replicas; replica < replicas + OWN; replica++)
        replica->busy = true; /* so that no daemon is sent what is on trial */
    return run_next(wait);
}

bool config_begin_trial(handler_fn *then)
{
    current->next = then;
    return wait_for(current, all_are_settled, start_trial, clock_steady() + PATIENCE_MS);
}

void config_end_trial(void)
{
    current->is_on_trial = false;
    for (enum catalog_id id = 0; id < CATALOGS; id++)
        catalog_end_trial(catalog_at(id));
    for (struct replica *replica = replicas; replica < replicas + OWN; replica++)
        replica_committed(replica);
    wait_recheck();
}

bool config_is_on_trial(void)
{
    return current && current->is_on_trial;
}

size_t config_trial_changes(void)
{
    return current->trial_changes;
}

struct value config_trial_definitions(struct arena *arena, const char *text)
{
    struct builder mentioned = builder_object(arena);
    EACH_MEMBER(each, current->trial_definitions.value)
        if (strcasestr(text, value_get(each->value, "name").chars))
            builder_append(&mentioned, each->key, OBJECT(arena, {"definition", each->value}));
    return mentioned.value;
}

static void try_item(struct catalog *catalog, struct value item)
{
    struct object_key key = catalog_item_key(item);
    struct bytes doc = value_bytes(value_get(item, "doc"));
    const struct object *old = catalog_find(catalog, key);
    current->trial_changes += !bytes_equal(doc, old ? old->doc : BYTES(""));
    if (bytes_is(key.kind, object_kind_name(OBJECT_KEY))) /* it would let callers in, or keep them out */
        return;
    catalog_put(catalog, key, doc);
    struct builder *definitions = &current->trial_definitions;
    if (doc.data && bytes_is(key.kind, object_kind_name(OBJECT_DEFINITION)))
        builder_put(definitions, key.id, object_value(catalog_find(catalog, key), definitions->arena));
}

static bool commit_on_trial(struct request *request, handler_fn *then)
{
    for (enum catalog_id id = 0; id < CATALOGS; id++)
        while (current->tried[id] < current->staged[id].value.len)
            try_item(catalog_at(id), current->staged[id].value.items[current->tried[id]++]);
    return then(request);
}

bool config_commit(struct request *request, handler_fn *then)
{
    if (current->is_on_trial)
        return commit_on_trial(request, then);
    current->next = then;
    return config_spares_imposed(&request->err) &&
           wait_for(current, holders_are_settled, commit_staged, request->arrived + PATIENCE_MS);
}

struct value config_stamp(struct arena *arena, struct value doc, struct value old)
{
    struct value now = value_int(clock_wall()), created = value_get(old, "created_at");
    return with_members(
        arena, doc,
        OBJECT(arena, {"created_at", value_is_set(created) ? created : now}, {"last_modified_at", now}));
}

void config_impose(enum object_kind kind, struct bytes id, struct value doc)
{
    SCOPED(arena) arena = {0};
    const struct object *stored = config_find(kind, id);
    struct bytes text = {0};
    if (value_is_set(doc)) {
        struct value old = stored ? object_value(stored, &arena) : UNDEFINED;
        doc = config_stamp(&arena, doc, old);
        text = json_text(&arena,
                         value_with(&arena, doc, "last_modified_at", value_get(old, "last_modified_at")));
        if (!stored || !bytes_equal(text, stored->doc))
            text = json_text(&arena, doc);
    }
    if (kind == OBJECT_ACTION && text.data && !stored)
        hold_rules_for_targets();
    replica_impose(&replicas[object_kinds[kind].catalog],
                   catalog_item(&arena, key_of(BYTES(""), kind, id), text));
}

struct value config_show_times(struct arena *arena, struct value view, struct value doc)
{
    return with_members(arena, view,
                        OBJECT(arena, {"created_at", shown_time(arena, value_get(doc, "created_at"))},
                               {"last_modified_at", shown_time(arena, value_get(doc, "last_modified_at"))}));
}
