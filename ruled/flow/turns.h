/* turns: keeps a device's messages from entering a flow while one of its inline calls is under way. */
#pragma once

#include "ruled/flow/run.h"

void turns_install(struct flow *flow);

/* Starts the visit at the trigger, now or once the device's earlier messages are through. */
void turns_start(struct visit *visit, struct block *trigger);

void turns_hold(struct visit *visit, int64_t longest_ms);
bool turns_release(const struct visit *visit); /* whether it held its device */
void turns_go_on(struct flow *flow, struct bytes device);
