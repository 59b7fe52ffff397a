/* greptimedb: line protocol to GreptimeDB, which has the API of InfluxDB 1 under a path. */
#include "sinkd/http/points.h"

static bool prepare(const struct database_access *access, const void *parameters, struct arena *arena,
                    struct form *form, struct error *err)
{
    bool is_prepared = points_prepare(access, parameters, arena, form, err);
    form->target = arena_printf(arena, "/v1/influxdb%s", form->target);
    return is_prepared;
}

static const struct database_api api = POINTS_API(4000, prepare);

DATABASE_DRIVER(greptimedb, api);
