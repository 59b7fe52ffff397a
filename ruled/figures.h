/* figures: ruled's totals, for monitoring. docs/monitoring.md has their names. */
#pragma once

#include "proto/link.h"

/* With `each`, also a row for every rule, flow, action, connector and worker. */
void figures_report(void *context, struct call *call, struct value arguments);
