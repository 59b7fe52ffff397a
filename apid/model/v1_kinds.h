/* v1_kinds: how the `config` of each kind of v1 connector becomes a connector and an action. */
#pragma once

#include "common/error.h"
#include "common/value.h"

struct v1_target {
    struct bytes id;
    struct value connector, action; /* documents; the connector's has the kind as `v1_kind` */
};

/* The results are checked. Masks stand for the secrets of the stored connector with the same name. */
MUST_USE bool v1_translate(struct arena *arena, const char *name, const char *kind, struct value config,
                           struct v1_target *out, struct error *err);
