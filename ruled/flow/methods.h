/* methods: what apid asks about flows. docs/architecture.md has the arguments and results. */
#pragma once

#include "proto/link.h"

void flow_call_check(void *context, struct call *call, struct value arguments);
void flow_call_blocks(void *context, struct call *call, struct value arguments);
void flow_call_metrics(void *context, struct call *call, struct value arguments);
void flow_call_log(void *context, struct call *call, struct value arguments);
void flow_call_debug(void *context, struct call *call, struct value arguments);
void flow_call_mute(void *context, struct call *call, struct value arguments);
void flow_call_variables(void *context, struct call *call, struct value arguments);
void flow_call_timers(void *context, struct call *call, struct value arguments);
