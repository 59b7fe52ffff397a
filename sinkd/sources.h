/* sources: those that ruled has given this worker to run. ruled reads each with one call after another, and
 * each call says how much of the last answer mqttd has committed. */
#pragma once

#include "proto/link.h"

void sources_start(void *context, struct call *call, struct value arguments);
void sources_read(void *context, struct call *call, struct value arguments);
void sources_stop(void *context, struct call *call, struct value arguments);
void sources_stop_all(void);
