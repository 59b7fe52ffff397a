#include "common/histogram.h"

struct value histogram_describe(const struct histogram *histogram, struct arena *arena)
{
    struct builder buckets = builder_array(arena);
    uint64_t count = 0;
    for (size_t i = 0; i < ARRAY_LEN(histogram->counts); i++) {
        count += histogram->counts[i];
        if (i < ARRAY_LEN(histogram_bounds_us))
            builder_add(&buckets, OBJECT(arena, {"le", value_float((double)histogram_bounds_us[i] / 1e6)},
                                         {"count", value_uint(count)}));
    }
    return OBJECT(arena, {"count", value_uint(count)}, {"sum", value_float((double)histogram->sum_us / 1e6)},
                  {"buckets", buckets.value});
}
