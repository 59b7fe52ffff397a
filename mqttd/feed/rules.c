#include "mqttd/feed/rules.h"

#include "common/packed.h"
#include "common/topic.h"
#include "common/vector.h"
#include "mqttd/events/emit.h"
#include "mqttd/feed/feed.h"
#include "mqttd/journal.h"
#include "mqttd/routing/interest.h"

/* An object's .data. */
struct rule {
    struct tenant *tenant;
    VECTOR(struct watch *) watches;
    bool blocked;
};

static struct catalog *catalog;
static uint64_t last_ticket;

static struct watch *find_watch(struct tenant *tenant, struct bytes filter)
{
    struct watch *watch = MAP_GET(&tenant->watches, filter, watch, filter);
    if (watch)
        return watch;
    watch = NEW(watch);
    *watch = (struct watch){.interest.kind = INTEREST_WATCH, .filter = bytes_copy(filter)};
    map_add(&tenant->watches, &watch->filter);
    interest_add(tenant, filter, &watch->interest);
    return watch;
}

static void add_watch(struct rule *rule, struct bytes filter)
{
    struct error err;
    if (!topic_check_filter(filter, &err))
        return;
    struct watch *watch = find_watch(rule->tenant, filter);
    watch->rules++;
    watch->blocked_rules += rule->blocked;
    VECTOR_ADD(&rule->watches, watch);
}

static void remove_watches(struct rule *rule)
{
    VECTOR_EACH(each, &rule->watches) {
        struct watch *watch = *each;
        watch->blocked_rules -= rule->blocked;
        if (--watch->rules)
            continue;
        interest_remove(rule->tenant, watch->filter, &watch->interest);
        map_remove(&rule->tenant->watches, &watch->filter);
        bytes_free(watch->filter);
        free(watch);
    }
    rule->watches.count = 0;
}

static bool is_off(struct value setting)
{
    return value_is_set(setting) && !value_is_true(setting);
}

static void add_watches(struct rule *rule, struct value doc)
{
    if (is_off(value_get(doc, "enable")) || is_off(value_get(doc, "enabled")))
        return;
    EACH_ITEM(filter, value_get(doc, "from"))
        add_watch(rule, value_bytes(*filter));
}

static void follow_change(void *context, struct object *object)
{
    (void)context;
    if (!bytes_is(object->key.kind, "rule") && !bytes_is(object->key.kind, "flow"))
        return;
    if (!object->data)
        object->data = NEW(rule);
    struct rule *rule = object->data;
    rule->tenant = tenant_get(object->key.tenant);
    remove_watches(rule);
    if (object->doc.data) {
        SCOPED(arena) arena = {0};
        add_watches(rule, object_value(object, &arena));
    } else {
        free(rule->watches.items);
        free(TAKE(object->data));
    }
}

bool rules_open(struct error *err)
{
    catalog = catalog_open("rules", journal_store(), follow_change, NULL, err);
    events_follow_rules();
    return catalog != NULL;
}

const struct catalog *rules_catalog(void)
{
    return catalog;
}

bool rules_apply(struct value change, struct error *err)
{
    if (!catalog_check_base(catalog, change, err))
        return false;
    uint64_t before = catalog_digest(catalog);
    catalog_apply(catalog, change);
    if (catalog_digest(catalog) == before)
        return true;

    SCOPED(arena) arena = {0};
    SCOPED(buffer) packed = {0};
    value_pack(&packed, value_with(&arena, change, "catalog", UNDEFINED));
    feed_mark(buffer_bytes(&packed), catalog_digest(catalog));
    events_follow_rules();
    last_ticket = journal_ask();
    return true;
}

uint64_t rules_ticket(void)
{
    return last_ticket;
}

static void set_blocked(const struct object *object, bool blocked)
{
    struct rule *rule = object ? object->data : NULL;
    if (!rule || rule->blocked == blocked)
        return;
    rule->blocked = blocked;
    VECTOR_EACH(watch, &rule->watches)
        (*watch)->blocked_rules = blocked ? (*watch)->blocked_rules + 1 : (*watch)->blocked_rules - 1;
}

void rules_block(struct value rules)
{
    LIST_EACH(object, catalog_objects(catalog), object, node)
        set_blocked(object, false);
    EACH_ITEM(item, rules)
        set_blocked(catalog_find(catalog, catalog_item_key(*item)), true);
}

bool rules_flow_is_blocked(struct bytes id)
{
    const struct object *flow = catalog_find(catalog, (struct object_key){BYTES("flow"), BYTES(""), id});
    return flow && ((const struct rule *)flow->data)->blocked;
}

void rules_listen(struct value doc)
{
    static struct rule listener;
    listener.tenant = tenant_get(BYTES(""));
    remove_watches(&listener);
    add_watches(&listener, doc);
    events_follow_rules();
}
