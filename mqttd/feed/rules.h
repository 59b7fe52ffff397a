/* rules: mqttd's copy of the rules catalog, from which it knows what to feed. */
#pragma once

#include "proto/catalog.h"

MUST_USE bool rules_open(struct error *err);
const struct catalog *rules_catalog(void);

/* Applies a change and marks its place in the feed. It holds once the commit rules_ticket() is done. */
MUST_USE bool rules_apply(struct value change, struct error *err);
uint64_t rules_ticket(void);

/* Holds up QoS 1 and 2 for these rules and flows, an array of catalog items, and for no others. */
void rules_block(struct value rules);
/* Also feeds what a rule with this document would read, in place of the last such. */
void rules_listen(struct value doc);
bool rules_flow_is_blocked(struct bytes id);
