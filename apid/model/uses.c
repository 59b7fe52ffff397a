#include "apid/model/uses.h"

#include "apid/model/target.h"
#include "common/alarm.h"

/* An id that is named, whether or not such an object exists. */
struct named {
    struct bytes id;
    struct map *index;
    struct list uses;
};

/* An object's .data is the first of its uses. */
struct use {
    const struct object *user;
    struct named *named;
    struct node node;
    struct use *next;
};

static struct map named_actions, named_flows, named_sources;
static struct map named_connectors, connectors_of_sources;
static size_t action_count;

static void add_use(struct object *user, struct map *index, struct bytes id)
{
    if (!id.data)
        return;
    struct named *named = MAP_GET(index, id, named, id);
    if (!named) {
        named = NEW(named);
        *named = (struct named){bytes_copy(id), index};
        map_add(index, &named->id);
    } else if (LIST_ITEM(named->uses.last, use, node)->user == user) {
        return;
    }
    struct use *use = NEW(use);
    *use = (struct use){user, named, .next = user->data};
    list_append(&named->uses, &use->node);
    user->data = use;
}

/* Every action names a connector, so one that has been seen has .data. */
static bool is_counted(const struct object *object)
{
    return object->data && bytes_is(object->key.kind, "action") && target_is_v5(object->key.id);
}

void uses_forget(struct object *object)
{
    action_count -= is_counted(object);
    for (struct use *use = TAKE(object->data), *next; use; use = next) {
        struct named *named = use->named;
        next = use->next;
        list_remove(&named->uses, &use->node);
        free(use);
        if (!named->uses.first) {
            map_remove(named->index, &named->id);
            bytes_free(named->id);
            free(named);
        }
    }
}

static struct bytes flow_named_by(struct value action)
{
    bool is_sink = bytes_is(value_bytes(value_get(action, "sink")), "flow");
    return value_bytes(value_get(is_sink ? value_get(action, "settings") : action, "flow"));
}

void uses_update(void *context, struct object *object)
{
    (void)context;
    uses_forget(object);
    SCOPED(arena) arena = {0};
    struct value doc = object->doc.data ? object_value(object, &arena) : UNDEFINED;
    add_use(object, bytes_is(object->key.kind, "source") ? &connectors_of_sources : &named_connectors,
            value_bytes(value_get(doc, "connector")));
    EACH_ITEM(filter, value_get(doc, "from"))
        if (bytes_start(value_bytes(*filter), BYTES(BRIDGE_PREFIX)))
            add_use(object, &named_sources, bytes_skip(value_bytes(*filter), strlen(BRIDGE_PREFIX)));
    EACH_ITEM(action, value_get(doc, "actions")) {
        add_use(object, &named_actions, value_bytes(value_get(*action, "action")));
        add_use(object, &named_flows, flow_named_by(*action));
    }

    action_count += is_counted(object);
    if (action_count > MAX_ACTIONS)
        alarm_raise("action_limit_exceeded",
                    "%zu actions are stored and the limit is %d; no more can be created", action_count,
                    MAX_ACTIONS);
    else
        alarm_clear("action_limit_exceeded");
}

static struct value users_in(struct arena *arena, const struct map *index, struct bytes id)
{
    struct builder ids = builder_array(arena);
    struct named *named = MAP_GET(index, id, named, id);
    if (named)
        LIST_EACH(use, &named->uses, use, node)
            builder_add(&ids, value_string(arena_copy(arena, use->user->key.id)));
    return ids.value;
}

struct value uses_of(struct arena *arena, enum object_kind kind, struct bytes id)
{
    if (kind == OBJECT_FLOW)
        return users_in(arena, &named_flows, id);
    return users_in(arena,
                    kind == OBJECT_ACTION   ? &named_actions
                    : kind == OBJECT_SOURCE ? &named_sources
                                            : &named_connectors,
                    id);
}

struct value uses_by_sources(struct arena *arena, struct bytes connector_id)
{
    return users_in(arena, &connectors_of_sources, connector_id);
}

size_t uses_action_count(void)
{
    return action_count;
}
