/* zones: time zones by name, from the system's database. The C library offers only one zone at a time. */
#pragma once

#include "common/bytes.h"
#include "common/error.h"

struct named_zone;

/* Such as Europe/Paris. The caller owns the result. */
struct named_zone *named_zone_load(struct bytes name, struct error *err);
void named_zone_free(struct named_zone *zone); /* accepts NULL */
DEFINE_CLEANUP(named_zone);

int32_t named_zone_offset(const struct named_zone *zone, int64_t at_seconds); /* seconds east of UTC */
