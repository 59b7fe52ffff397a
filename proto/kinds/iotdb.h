/* iotdb: the options of an action on Apache IoTDB. */
#pragma once

#include "proto/kinds/http_database.h"

enum iotdb_type { IOTDB_BOOLEAN, IOTDB_INT32, IOTDB_INT64, IOTDB_FLOAT, IOTDB_DOUBLE, IOTDB_TEXT };

extern const char *const iotdb_type_names[];

struct iotdb_point {
    const char *measurement, *value, *timestamp;
    enum iotdb_type data_type;
};

struct iotdb_parameters {
    const char *device_id;
    bool is_aligned;
    struct tables data; /* of struct iotdb_point */
};

extern const struct kind iotdb_kind;
