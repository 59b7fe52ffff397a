/* switch: what ruled asks for when a message reaches a flow_enable block. */
#pragma once

#include "proto/link.h"

/* A method of the link to ruled. It takes its turn like any other change. */
void flows_switch(void *context, struct call *call, struct value arguments);
