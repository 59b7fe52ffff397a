/* timer: the named timers, which all flows share and which outlast their flows. */
#pragma once

#include "common/settings.h"

void timers_open(const struct flows_settings *settings);
struct value timers_describe(struct arena *arena, size_t offset, size_t limit);
