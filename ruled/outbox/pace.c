#include "ruled/outbox/pace.h"

enum {
    US_PER_MS = 1000,
    EARNED_PER_ROW_US = 2,
    MOST_EARNED_US = 50 * US_PER_MS,
    LAGGING_BYTES = 1 * MIB,
    BACKLOG_BYTES = 12 * MIB, /* live messages must not wait while a backlog drains */
};

static size_t holders;

void pace_earn(struct pace *pace, uint64_t delivered_rows)
{
    pace->earned_us = MIN(pace->earned_us + (int64_t)delivered_rows * EARNED_PER_ROW_US, MOST_EARNED_US);
}

int64_t pace_review(struct pace *pace, uint64_t waiting_bytes, int64_t now)
{
    if (pace->holding_since) {
        pace->earned_us = MAX(pace->earned_us - (now - pace->holding_since) * US_PER_MS, 0);
        pace->holding_since = 0;
        holders--;
    }
    if (waiting_bytes < LAGGING_BYTES || waiting_bytes > BACKLOG_BYTES || pace->earned_us < US_PER_MS)
        return FOREVER;
    pace->holding_since = now;
    holders++;
    return now + pace->earned_us / US_PER_MS;
}

bool pace_holds_feed(void)
{
    return holders;
}
