/* survey: the Redis driver's probe. It finds the masters afresh, and pings each in turn. */
#pragma once

#include "sinkd/driver.h"

void redis_probe(void *topology, const void *action, struct probe *probe);
