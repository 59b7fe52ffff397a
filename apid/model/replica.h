/* replica: keeps one daemon's copy of a catalog the same as apid's. */
#pragma once

#include "common/loop.h"
#include "proto/catalog.h"
#include "proto/link.h"

/* For the first migration of apid's store: the catalogs in which it is known to lack nothing. */
#define REPLICA_SCHEMA "CREATE TABLE whole_catalogs (name TEXT PRIMARY KEY);"

/* Set the first four members and zero the rest, which are only to be read. */
struct replica {
    const char *name;
    enum role holder;
    struct store *store;
    struct catalog *catalog;

    bool whole;   /* apid's own catalog lacks nothing. Until then, the holder's objects are taken back */
    bool in_step; /* the holder has all but the change that is on its way */
    bool busy;    /* with a call, a commit, or the pause after a failure */
    struct value change;    /* committed and not yet sent */
    struct arena arena;     /* holds .change */
    struct builder imposed; /* a change's objects; see replica_impose() */
    struct arena imposed_arena;
    struct replica *follower; /* may be NULL; it is .held until this one is first in step */
    bool held;
    struct timer pause;
};

/* Call once every catalog of the store has been opened, so that any damage is known. */
MUST_USE bool replica_open(struct replica *replica, struct error *err);
void replica_close(struct replica *replica);

void replica_link_changed(struct replica *replica);

/* Whether the holder has committed all that apid has. wait_recheck() is called when it becomes so. */
bool replica_is_settled(const struct replica *replica);

/* Before the holder is linked: puts an item of a change into the catalog, where no copy overrules it. */
void replica_impose(struct replica *replica, struct value item);
bool replica_imposes(const struct replica *replica, struct object_key key);

/* For a settled replica: alters apid's catalog, in the store's next commit. `objects` is a change's. */
void replica_change(struct replica *replica, struct value objects);
/* Call when that commit is done: the change goes to the holder. */
void replica_committed(struct replica *replica);
