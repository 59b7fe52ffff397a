/* supervisor: keeps the daemons running where there is no service manager to do it. */
#pragma once

#include "common/arena.h"

/* Returns an exit status once every daemon has ended. `config` and `to_apply`, a file, may be NULL. */
int supervise(struct arena *arena, const char *config, int64_t workers, const char *to_apply);
