/* formats: the kinds of file that can be imported. Each is one row in import.c. */
#pragma once

#include "ctl/import/lines.h"
#include "ctl/import/plan.h"

struct format {
    const char *name;
    bool (*recognises)(const struct line *first);
    bool (*read)(struct plan *plan, const struct line *lines); /* false with plan->err set */
};

extern const struct format mosquitto_format, nanomq_format;
