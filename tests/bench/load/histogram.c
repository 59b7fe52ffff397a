#include "histogram.h"

#include "base.h"

enum { STEPS = 1 << HISTOGRAM_STEP_BITS };

void histogram_add(struct histogram *histogram, uint64_t value)
{
    unsigned shift = 63U - (unsigned)__builtin_clzll(value | STEPS) - HISTOGRAM_STEP_BITS;
    histogram->counts[(uint64_t)shift * STEPS + (value >> shift)]++;
    histogram->total++;
}

static uint64_t largest_in(size_t bucket)
{
    size_t shift = bucket < STEPS ? 0 : bucket / STEPS - 1;
    return ((bucket - shift * STEPS + 1) << shift) - 1;
}

uint64_t histogram_quantile(const struct histogram *histogram, double share)
{
    uint64_t seen = 0;
    for (size_t bucket = 0; bucket < COUNT(histogram->counts); bucket++) {
        seen += histogram->counts[bucket];
        if ((double)seen >= share * (double)histogram->total)
            return largest_in(bucket);
    }
    return 0;
}
