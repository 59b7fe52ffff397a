/* opentsdb: the options of an action on OpenTSDB. */
#pragma once

#include "proto/kinds/http_database.h"

struct opentsdb_point {
    const char *metric, *value, *timestamp;
    struct value tags; /* a template that gives an object, or an object of templates */
};

struct opentsdb_parameters {
    struct tables data; /* of struct opentsdb_point */
};

extern const struct kind opentsdb_kind;
