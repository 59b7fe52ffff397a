/* histogram: how long something took, counted in fixed buckets. {0} is an empty one. */
#pragma once

#include "common/value.h"

static const int64_t histogram_bounds_us[] = {
    500,    1000,    2500,    5000,    10000,    25000,    50000,     100000,     250000,
    500000, 1000000, 2500000, 5000000, 10000000, 60000000, 600000000, 3600000000,
};

struct histogram {
    uint64_t counts[ARRAY_LEN(histogram_bounds_us) + 1];
    uint64_t sum_us;
};

static inline void histogram_add(struct histogram *histogram, int64_t us)
{
    size_t bucket = 0;
    while (bucket < ARRAY_LEN(histogram_bounds_us) && us > histogram_bounds_us[bucket])
        bucket++;
    histogram->counts[bucket]++;
    histogram->sum_us += (uint64_t)MAX(us, 0);
}

/* {count, sum, buckets: [{le, count}]}, in seconds. A bucket counts all that took no longer than `le`. */
struct value histogram_describe(const struct histogram *histogram, struct arena *arena);
