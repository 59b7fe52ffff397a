/* catalog: a set of configuration documents, which apid owns and other daemons keep copies of.
 *
 * Copies are compared by a digest of their content, so a store that was reset, restored or damaged cannot
 * pass for a current one. A change is {base, objects: [{kind, tenant, id, doc}]}: `doc` is JSON text, and an
 * object without one is removed. `base` is the digest that it applies to; a change without one is a snapshot,
 * and replaces everything. */
#pragma once

#include "common/list.h"
#include "common/map.h"
#include "common/store.h"

/* For the first migration of a store that keeps catalogs. */
#define CATALOG_SCHEMA                                                               \
    "CREATE TABLE objects (catalog TEXT, kind TEXT, tenant TEXT, id TEXT, doc BLOB," \
    "                      UNIQUE (catalog, kind, tenant, id));"

struct object_key {
    struct bytes kind, tenant, id;
};

/* The catalog's. Its key's parts and its document are each followed by a NUL. */
struct object {
    struct object_key key;
    struct bytes doc; /* .data is NULL while it is being removed */
    void *data;       /* the catalog's user's; it outlasts changes to the document */
    struct node node;
    struct bytes lookup;
};

/* Called for each object that is loaded, added, altered or removed. It must not change the catalog. */
typedef void catalog_changed_fn(void *context, struct object *object);

struct catalog;

/* Loads the store's copy. Later changes are added to the store's next commit, which is the caller's to ask
 * for. `changed` may be NULL. */
struct catalog *catalog_open(const char *name, struct store *store, catalog_changed_fn *changed,
                             void *context, struct error *err);
void catalog_free(struct catalog *catalog); /* accepts NULL */
DEFINE_CLEANUP(catalog);

uint64_t catalog_digest(const struct catalog *catalog);
struct object *catalog_find(const struct catalog *catalog, struct object_key key);
const struct list *catalog_objects(const struct catalog *catalog);           /* oldest first, by .node */
struct value object_value(const struct object *object, struct arena *arena); /* its document, parsed */

/* A `doc` whose .data is NULL removes the object. Storing the same document again does nothing. */
void catalog_put(struct catalog *catalog, struct object_key key, struct bytes doc);

/* One item of a change's `objects`. It borrows the key and the document. */
struct value catalog_item(struct arena *arena, struct object_key key, struct bytes doc);
struct object_key catalog_item_key(struct value item);
struct value catalog_snapshot(const struct catalog *catalog, struct arena *arena);
/* ERR_CONFLICT if the change was made for another copy; the sender then sends a snapshot. */
MUST_USE bool catalog_check_base(const struct catalog *catalog, struct value change, struct error *err);
void catalog_apply(struct catalog *catalog, struct value change);

/* Changes between these two reach memory alone, and the second takes them back. The arena must last. */
void catalog_begin_trial(struct catalog *catalog, struct arena *arena);
void catalog_end_trial(struct catalog *catalog);
