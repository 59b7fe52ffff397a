/* formats: the kinds of file that can be imported. Each is one row in import.c. */
#pragma once

#include "ctl/import/lines.h"
#include "ctl/import/plan.h"

struct input {
    const char *path;
    const struct line *lines;
    const struct input *next;
};

struct format {
    const char *name;
    bool (*recognises)(const struct line *first);
    bool (*read)(struct plan *plan, const struct input *inputs); /* false with plan->err set */
    bool takes_several;
};

extern const struct format emqx_format, mosquitto_format, nanomq_format;
