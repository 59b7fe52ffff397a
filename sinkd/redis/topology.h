/* topology: which server takes a key: the only one, the master that the sentinels name, or a cluster's node.
 */
#pragma once

#include "sinkd/redis/server.h"

struct topology;

/* Lies in the arena, as do all of its servers. NULL and *err on failure. */
struct topology *topology_open(const struct redis_config *config, struct arena *arena, struct error *err);
void topology_close(struct topology *topology); /* with nothing under way */

struct lookup {
    void (*done)(struct lookup *lookup, const char *failure);
    bool wants_news; /* what was known before will not do */
    struct node node;
};

/* Calls done() once the servers are known, which may be before it returns. */
void topology_await(struct topology *topology, struct lookup *lookup);
/* A server has failed or turned a command away, so the next lookup asks again. */
void topology_doubt(struct topology *topology, struct server *failed);

bool topology_is_cluster(const struct topology *topology);
size_t topology_slots(const struct topology *topology); /* 1 outside a cluster */
struct server *topology_owner(const struct topology *topology, size_t slot);
struct server *topology_route(const struct topology *topology, struct bytes key);
/* Where a cluster's MOVED or ASK leads; NULL for any other error. */
struct server *topology_follow(struct topology *topology, const struct server *from, const char *error);
