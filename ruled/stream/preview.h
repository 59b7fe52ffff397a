/* preview: rule tests. A test runs a rule's SQL on simulated or live rows and keeps the latest results for
 * whoever asks. It sends nothing, counts nothing, and ends by itself. */
#pragma once

#include "proto/link.h"
#include "ruled/sql/query.h"

/* All take an `id`. The first also takes a `rule`, `mocks` and `sink`, and replaces a test of that id. */
void preview_create(void *context, struct call *call, struct value arguments);
void preview_start(void *context, struct call *call, struct value arguments);
void preview_delete(void *context, struct call *call, struct value arguments);
/* Gives {results, next}: the texts from number `next` on. It waits a moment if there are none. */
void preview_read(void *context, struct call *call, struct value arguments);

void previews_take(struct input *input);
struct value previews_filters(struct arena *arena); /* what mqttd has to feed for them */
