/* v1_move: how the settings of a v1 connector are described, for the files that describe a kind. */
#pragma once

#include "common/fields.h"

enum section { CONFIG, PARAMETERS, RESOURCE_OPTS, SECTIONS };

/* Where one setting goes. */
struct move {
    const char *from;
    enum section section;
    const char *to;
    bool milliseconds;          /* a number, which becomes a duration */
    const char *const *renames; /* the only values: pairs of a v1 name and the kind's */
};
