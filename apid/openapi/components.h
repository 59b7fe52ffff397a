/* components: the schemas that routes and shapes call by name. */
#pragma once

#include "common/value.h"

struct value components_schemas(struct arena *arena); /* an object, in the arena */
