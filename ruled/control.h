/* control: where apid and the workers reach ruled, and the calls that it answers. */
#pragma once

#include "common/settings.h"

MUST_USE bool control_open(const struct settings *settings, struct error *err);
void control_close(void);
