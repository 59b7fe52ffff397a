/* histogram: durations, kept to within 1%. Zeroed memory is an empty histogram. */
#pragma once

#include <stdint.h>

enum { HISTOGRAM_STEP_BITS = 7 }; /* each doubling has 2^7 buckets */

struct histogram {
    uint64_t total;
    uint64_t counts[64 << HISTOGRAM_STEP_BITS];
};

void histogram_add(struct histogram *histogram, uint64_t value);

/* The value that this share (0 to 1) of all values do not exceed; 0 when empty. */
uint64_t histogram_quantile(const struct histogram *histogram, double share);
