/* deliveries: what has become of each message for a webhook endpoint. A pending one is a row in the
 * endpoint's outbox, and a failed one a dead letter; the list only tells of them. */
#pragma once

#include "proto/link.h"
#include "ruled/flow/block.h"

void deliveries_add(const struct visit *visit, const char *endpoint);

enum fate deliveries_hear(struct asker *asker, struct answer *answer);
void deliveries_sweep(struct asker *asker);

void deliveries_list(void *context, struct call *call, struct value arguments);
void deliveries_retry(void *context, struct call *call, struct value arguments);
