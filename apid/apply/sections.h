/* sections: the arrays of an export. Each row says how one type of object is written out, and by which route
 * or handler it is put back. In a template, {name} stands for that member of an item. */
#pragma once

#include "apid/model/config.h"

/* Sections that may depend on each other are put by one request to /data/import. */
enum batch { ALONE, WITH_DEFINITIONS, WITH_STREAMS };

struct section {
    const char *name;
    enum object_kind kind;
    const char *id;       /* a template; it tells an item from the others of its section */
    const char *defaults; /* JSON: the members that an item leaves out */

    /* A stored object as an item, with its secrets; undefined if it belongs elsewhere. */
    struct value (*view)(const struct section *section, struct arena *arena, const struct object *object,
                         struct value doc);
    struct value (*list)(struct arena *arena); /* in place of .view: all the items */
    /* For one that holds secrets: the table by which an item is masked, or NULL for none. */
    const struct field *(*secrets)(const struct section *section, struct arena *arena, struct value item);
    /* Spells what was given as an export would. May be NULL. */
    struct value (*tidy)(struct request *request, struct value item);
    const char *kept; /* a secret member that stays as it is stored if an item lacks it */
    bool is_hashed;   /* only its hash is stored */

    const char *path;   /* a template: PUT and DELETE go there, and POST to what is before its last segment */
    bool is_per_tenant; /* the path takes the item's tenant as its query */
    bool puts_new;      /* PUT also creates */
    bool goes_first;    /* nothing depends on it, so it is pruned before anything is put */
    handler_fn *put, *remove; /* in place of the path; the body is the item */
    enum batch batch;
    const char *group; /* its name in an import, or a prefix of its stored ids */
};

/* In the order of putting. It ends with {0}. */
extern const struct section sections[];

/* The template with the item's members, percent-encoded for a path. NULL and *err if one is no text. */
const char *section_expand(struct arena *arena, const char *template, struct value item, bool is_path,
                           struct error *err);
