/* control: mqttd's link, on which ruled takes the feed and apid makes its calls. */
#pragma once

#include "common/error.h"

MUST_USE bool control_start(struct error *err);
void control_stop(void);
