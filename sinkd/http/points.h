/* points: InfluxDB's API for writing line protocol, which other databases copy. */
#pragma once

#include "sinkd/http/database.h"

bool points_prepare(const struct database_access *access, const void *parameters, struct arena *arena,
                    struct form *form, struct error *err);
bool points_encode(const struct encoding *encoding, struct error *err);
enum verdict points_judge(const struct answer *answer);

#define POINTS_API(port, prepare)                                                        \
    {                                                                                    \
        port, "text/plain; charset=utf-8", "Token", prepare, points_encode, points_judge \
    }
