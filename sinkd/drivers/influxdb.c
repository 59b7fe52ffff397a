/* influxdb: line protocol to InfluxDB 1 to 3, also as Amazon Timestream. */
#include "sinkd/http/points.h"

static const struct database_api api = POINTS_API(8086, points_prepare);

DATABASE_DRIVER(influxdb, api);
