/* flows: the flows in force, and the ways into them. They change only at a marker in the feed. */
#pragma once

#include "ruled/flow/run.h"

enum { MOST_FLOW_VARIABLE_BYTES = 1 * MIB, MOST_GLOBAL_VARIABLE_BYTES = 4 * MIB };

MUST_USE bool flows_open(const struct settings *settings, struct error *err); /* before any is followed */
void flows_follow(struct object *object);
bool flow_is_blocked(const struct flow *flow); /* one of its outboxes is full; accepts NULL */

void flows_set_time(int64_t time); /* the feed's; what was waiting for it goes on */
int64_t flows_time(void);
void flows_meet(struct input *input, const struct lineage *lineage);

/* In a test, the flow that is tested stands for the one in force. `run` may be NULL. */
struct flow *flows_find(const struct flow_run *run, struct bytes id);
/* Visits the blocks of enabled flows that have the address "kind:name", and returns how many there were. */
typedef void block_visitor(void *context, struct block *block);
size_t flows_address(const struct flow_run *run, const char *kind, struct bytes name, block_visitor *visit,
                     void *context);
/* The flow_input that takes messages for a flow, or NULL and *err. */
struct block *flows_input(const struct flow_run *run, struct bytes id, struct error *err);

const struct map *flows_in_force(void); /* of struct flow, by .id */
struct variables *flows_globals(void);
