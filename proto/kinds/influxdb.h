/* influxdb: the options of the kinds that take line protocol. */
#pragma once

#include "common/line_template.h"
#include "proto/kinds/http_database.h"

enum influxdb_api { INFLUXDB_V1, INFLUXDB_V2, INFLUXDB_V3 };

struct influxdb_parameters {
    const char *write_syntax;
    enum precision precision;
};

extern const struct kind datalayers_kind, greptimedb_kind, influxdb_kind, timestream_kind;

/* Whether it is one placeholder, whose value is line protocol already. */
bool write_syntax_is_lines(const char *write_syntax);
