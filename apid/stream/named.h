/* named: settings kept by name, for sources (CONF_KEY), sinks (resourceId) and both (connectionSelector).
 * A document is {group, type, name, props}. */
#pragma once

#include "apid/model/config.h"

#define SOURCE_SETTINGS BYTES("sourceConfig")
#define SINK_SETTINGS BYTES("sinkConfig")
#define CONNECTION_SETTINGS BYTES("connectionConfig")

/* An object of type: {name: props} for one group, with secrets masked. */
struct value named_show_all(struct arena *arena, struct bytes group);

/* These are for a change that has begun. */

/* Masks in `props` stand for the secrets that are stored under that name. */
MUST_USE bool named_put(struct request *request, struct bytes group, struct bytes type, struct bytes name,
                        struct value props);
/* A stream's settings: its type's `default`, then CONF_KEY's, then EXTRA, over those of a connection. */
MUST_USE bool named_resolve_source(struct arena *arena, struct value stream, struct value *settings,
                                   struct error *err);
struct value named_find_for_sink(struct arena *arena, struct bytes type, struct bytes name);
