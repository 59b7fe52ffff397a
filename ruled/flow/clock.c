#include "ruled/flow/clock.h"

#include "common/clock.h"
#include "ruled/checkpoint.h"

enum { LEAST_STEP_MS = 250 };

static struct stored_clock {
    int64_t behind; /* the wall clock */
    int64_t reading;
} stored;

static int64_t known_lead; /* of the wall clock over the steady one */
static int64_t last_step, last_step_at;

void flow_clock_save(void)
{
    checkpoint_keep("flow_clock", (struct bytes){(const char *)&stored, sizeof(stored)});
}

static bool looks_stepped(int64_t wall, int64_t steady)
{
    return llabs(wall - steady - known_lead) >= LEAST_STEP_MS;
}

/* A pause between two readings looks like a step, so it takes a third to be sure. */
int64_t flow_clock(void)
{
    int64_t steady = clock_steady(), wall = clock_wall();
    if (looks_stepped(wall, steady) && looks_stepped(wall, steady = clock_steady())) {
        last_step = wall - steady - known_lead;
        known_lead += last_step;
        stored.behind += last_step;
        last_step_at = stored.reading = wall - stored.behind;
        flow_clock_save();
        checkpoint_soon();
    }
    return stored.reading = wall - stored.behind;
}

int64_t flow_clock_at(int64_t wall)
{
    int64_t now = flow_clock(), time = wall - stored.behind;
    bool predates_step = last_step > 0 ? time + last_step <= last_step_at : time > now;
    return MIN(predates_step ? time + last_step : time, now);
}

bool flow_clock_open(struct error *err)
{
    SCOPED(arena) arena = {0};
    struct bytes kept;
    if (!checkpoint_recall("flow_clock", &arena, &kept, err))
        return false;
    if (kept.len == sizeof(stored))
        memcpy(&stored, kept.data, sizeof(stored));
    known_lead = clock_wall() - clock_steady();
    stored.behind = MIN(stored.behind, clock_wall() - stored.reading); /* a box may boot in the past */
    return true;
}
