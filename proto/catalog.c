#include "proto/catalog.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/buffer.h"
#include "common/json.h"

struct catalog {
    const char *name;
    struct store *store;
    catalog_changed_fn *changed;
    void *context;
    struct map by_key;
    struct list objects;
    uint64_t digest;           /* the sum of its objects' hashes */
    struct value before_trial; /* a snapshot; undefined unless a trial is under way */
};

static struct bytes join_key(struct buffer *joined, struct object_key key)
{
    buffer_add(joined, key.kind);
    buffer_add_char(joined, '\0');
    buffer_add(joined, key.tenant);
    buffer_add_char(joined, '\0');
    buffer_add(joined, key.id);
    return buffer_bytes(joined);
}

static uint64_t object_hash(const struct object *object)
{
    uint64_t seed = XXH3_64bits(object->lookup.data, object->lookup.len);
    return object->doc.data ? XXH3_64bits_withSeed(object->doc.data, object->doc.len, seed) : 0;
}

static struct object *add_object(struct catalog *catalog, struct object_key key)
{
    SCOPED(buffer) joined = {0};
    struct object *object = NEW(object);
    object->lookup = bytes_copy(join_key(&joined, key));
    struct bytes rest = object->lookup;
    object->key.kind = bytes_cut(&rest, '\0');
    object->key.tenant = bytes_cut(&rest, '\0');
    object->key.id = rest;
    map_add(&catalog->by_key, &object->lookup);
    list_append(&catalog->objects, &object->node);
    return object;
}

static void object_free(struct object *object)
{
    bytes_free(object->lookup);
    bytes_free(object->doc);
    free(object);
}

static void set_doc(struct catalog *catalog, struct object *object, struct bytes doc)
{
    struct bytes old = object->doc;
    catalog->digest -= object_hash(object);
    object->doc = doc.data ? bytes_copy(doc) : doc;
    catalog->digest += object_hash(object);
    bytes_free(old);
    if (catalog->changed)
        catalog->changed(catalog->context, object);
}

static void load_object(void *context, const struct value *columns)
{
    struct catalog *catalog = context;
    struct object_key key = {value_bytes(columns[1]), value_bytes(columns[2]), value_bytes(columns[3])};
    if (bytes_is(value_bytes(columns[0]), catalog->name) && columns[4].len && !catalog_find(catalog, key))
        set_doc(catalog, add_object(catalog, key), value_bytes(columns[4]));
}

struct catalog *catalog_open(const char *name, struct store *store, catalog_changed_fn *changed,
                             void *context, struct error *err)
{
    AUTO(catalog) catalog = NEW(catalog);
    *catalog = (struct catalog){name, store, changed, context};
    if (!store_scan(store, "SELECT catalog, kind, tenant, id, doc FROM objects ORDER BY rowid", load_object,
                    catalog, err))
        return NULL;
    return TAKE(catalog);
}

void catalog_free(struct catalog *catalog)
{
    if (!catalog)
        return;
    LIST_EACH(object, &catalog->objects, object, node)
        object_free(object);
    map_release(&catalog->by_key);
    free(catalog);
}

uint64_t catalog_digest(const struct catalog *catalog)
{
    return catalog->digest;
}

struct object *catalog_find(const struct catalog *catalog, struct object_key key)
{
    SCOPED(buffer) joined = {0};
    return MAP_GET(&catalog->by_key, join_key(&joined, key), object, lookup);
}

const struct list *catalog_objects(const struct catalog *catalog)
{
    return &catalog->objects;
}

struct value object_value(const struct object *object, struct arena *arena)
{
    struct value doc;
    struct error ignored;
    return json_parse(arena, object->doc, &doc, &ignored) ? doc : UNDEFINED;
}

static void write_object(struct catalog *catalog, struct object_key key, struct bytes doc)
{
    struct bytes name = bytes_of(catalog->name);
    if (doc.data)
        store_write(
            catalog->store, "INSERT INTO objects VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET doc = ?5",
            SQL_TEXT(name), SQL_TEXT(key.kind), SQL_TEXT(key.tenant), SQL_TEXT(key.id), SQL_BLOB(doc));
    else
        store_write(catalog->store,
                    "DELETE FROM objects WHERE catalog = ? AND kind = ? AND tenant = ? AND id = ?",
                    SQL_TEXT(name), SQL_TEXT(key.kind), SQL_TEXT(key.tenant), SQL_TEXT(key.id));
}

void catalog_put(struct catalog *catalog, struct object_key key, struct bytes doc)
{
    struct object *object = catalog_find(catalog, key);
    if (object ? doc.data && bytes_equal(doc, object->doc) : !doc.data)
        return;
    if (!object)
        object = add_object(catalog, key);
    if (!value_is_set(catalog->before_trial))
        write_object(catalog, object->key, doc);
    set_doc(catalog, object, doc);
    if (!doc.data) {
        map_remove(&catalog->by_key, &object->lookup);
        list_remove(&catalog->objects, &object->node);
        object_free(object);
    }
}

struct value catalog_item(struct arena *arena, struct object_key key, struct bytes doc)
{
    return OBJECT(arena, {"kind", value_string(key.kind)}, {"tenant", value_string(key.tenant)},
                  {"id", value_string(key.id)}, {"doc", doc.data ? value_string(doc) : UNDEFINED});
}

struct object_key catalog_item_key(struct value item)
{
    return (struct object_key){value_bytes(value_get(item, "kind")), value_bytes(value_get(item, "tenant")),
                               value_bytes(value_get(item, "id"))};
}

struct value catalog_snapshot(const struct catalog *catalog, struct arena *arena)
{
    struct builder items = builder_array(arena);
    LIST_EACH(object, &catalog->objects, object, node)
        builder_add(&items, catalog_item(arena, object->key, object->doc));
    return OBJECT(arena, {"objects", items.value});
}

bool catalog_check_base(const struct catalog *catalog, struct value change, struct error *err)
{
    struct value base = value_get(change, "base");
    return !value_is_set(base) || base.large == catalog->digest ||
           error_set(err, ERR_CONFLICT, "the change was made for another copy of the %s", catalog->name);
}

static void remove_all_but(struct catalog *catalog, struct value items)
{
    SCOPED(map) kept = {0};
    EACH_ITEM(item, items) {
        struct object *object = catalog_find(catalog, catalog_item_key(*item));
        if (object && !map_find(&kept, object->lookup))
            map_add(&kept, &object->lookup);
    }
    LIST_EACH(object, &catalog->objects, object, node)
        if (!map_find(&kept, object->lookup))
            catalog_put(catalog, object->key, (struct bytes){0});
}

void catalog_apply(struct catalog *catalog, struct value change)
{
    struct value items = value_get(change, "objects");
    if (!value_is_set(value_get(change, "base")))
        remove_all_but(catalog, items);
    EACH_ITEM(item, items)
        catalog_put(catalog, catalog_item_key(*item), value_bytes(value_get(*item, "doc")));
}

void catalog_begin_trial(struct catalog *catalog, struct arena *arena)
{
    catalog->before_trial = value_copy(arena, catalog_snapshot(catalog, arena));
}

void catalog_end_trial(struct catalog *catalog)
{
    catalog_apply(catalog, catalog->before_trial);
    EACH_ITEM(item, value_get(catalog->before_trial, "objects")) { /* into their old order */
        struct object *object = catalog_find(catalog, catalog_item_key(*item));
        list_remove(&catalog->objects, &object->node);
        list_append(&catalog->objects, &object->node);
    }
    catalog->before_trial = UNDEFINED;
}
