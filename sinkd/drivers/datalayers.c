/* datalayers: line protocol to Datalayers, which has the API of InfluxDB 1. */
#include "sinkd/http/points.h"

static const struct database_api api = POINTS_API(8361, points_prepare);

DATABASE_DRIVER(datalayers, api);
