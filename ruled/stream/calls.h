/* calls: what apid asks about streams and their rules. docs/architecture.md has the arguments. */
#pragma once

#include "proto/link.h"

void stream_call_parse(void *context, struct call *call, struct value arguments);
void stream_call_check(void *context, struct call *call, struct value arguments);
void stream_call_plan(void *context, struct call *call, struct value arguments);
void stream_call_status(void *context, struct call *call, struct value arguments);
