/* action: what an mqtt action makes of a row. */
#pragma once

#include "proto/mqtt/packet.h"
#include "sinkd/driver.h"

const void *action_prepare(void *connector, const void *loaded, struct setup *setup, struct error *err);

/* All but the packet id. What it points to lasts until the next call. */
MUST_USE bool action_render(struct batch *batch, size_t index, struct mqtt_publish *out, struct error *err);
