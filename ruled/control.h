/* control: where apid and the workers reach ruled, and the calls that it answers. */
#pragma once

#include "proto/link.h"

MUST_USE bool control_open(const struct settings *settings, struct error *err);
void control_close(void);

struct peer *control_apid(void); /* NULL while it is away */
