/* module: loads a driver, so that a worker maps only the libraries that it uses. */
#pragma once

#include "sinkd/driver.h"

/* From drivers/ beside the executable, else from the install directory. It stays loaded. */
const struct driver *module_load(const char *name, struct error *err);
