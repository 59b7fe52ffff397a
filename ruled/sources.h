/* sources: has each source run by one worker, and carries its messages from there to mqttd's feed.
 *
 * One batch of a source is under way at a time, and the worker keeps it until it hears of the commit, so
 * nothing is in ruled's custody here. */
#pragma once

#include "proto/kind.h"
#include "proto/link.h"
#include "ruled/health.h"

struct bridge;

MUST_USE bool sources_open(struct error *err);

/* It keeps *health up to date. The id is copied. */
struct bridge *bridge_new(struct bytes id, struct health *health);
void bridge_free(struct bridge *bridge); /* accepts NULL */

/* `documents` is {connector_id, connector, source}, and is copied; undefined stops it. */
void bridge_aim(struct bridge *bridge, const struct kind *kind, struct value documents);

struct value bridge_metrics(const struct bridge *bridge, struct arena *arena); /* accepts NULL */
void bridge_reset(struct bridge *bridge);                                      /* accepts NULL */
const char *bridge_hold_up(const struct bridge *bridge); /* why its messages wait, or NULL; accepts NULL */

void sources_on_workers_changed(void);
