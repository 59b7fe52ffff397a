/* targets: the connectors, actions and sources that apid has defined. It aims each action's outbox and
 * watches its health. */
#pragma once

#include "proto/catalog.h"
#include "proto/link.h"
#include "ruled/health.h"
#include "ruled/outbox/outbox.h"

MUST_USE bool targets_open(struct error *err);
struct catalog *targets_catalog(void);
void targets_apply(struct value change);
const struct health *targets_health(const struct object *object); /* of a connector or an action */

/* False from when the store was new or damaged until apid has been heard. Rows then wait, since their
 * actions would only seem to be missing. */
bool targets_are_known(void);

const char *targets_source_trouble(struct bytes id); /* NULL if it is connected */

void targets_on_trouble(struct outbox *outbox);
void targets_on_workers_changed(void);

void targets_status(void *context, struct call *call, struct value arguments);
void targets_check(void *context, struct call *call, struct value arguments);
void targets_probe(void *context, struct call *call, struct value arguments);
void targets_source_metrics(void *context, struct call *call, struct value arguments);
void targets_source_reset(void *context, struct call *call, struct value arguments);
