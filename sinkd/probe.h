/* probe: answers whether a connector's target is there. */
#pragma once

#include "proto/link.h"

void probe_start(void *context, struct call *call, struct value arguments);
