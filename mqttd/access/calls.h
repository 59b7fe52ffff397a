/* calls: apid's questions about a tenant's clients. */
#pragma once

#include "proto/link.h"

void call_tenant_clients(void *context, struct call *call, struct value arguments);
void call_tenant_count(void *context, struct call *call, struct value arguments);
void call_tenant_kick(void *context, struct call *call, struct value arguments);
