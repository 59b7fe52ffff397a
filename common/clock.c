#include "common/clock.h"

#include <stdio.h>
#include <time.h>

static int64_t steady_offset;

static int64_t read_clock(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

__attribute__((constructor)) static void set_steady_clock(void)
{
    steady_offset = clock_wall() - read_clock(CLOCK_MONOTONIC);
}

int64_t clock_wall(void)
{
    return read_clock(CLOCK_REALTIME);
}

int64_t clock_wall_roughly(void)
{
    return read_clock(CLOCK_REALTIME_COARSE);
}

int64_t clock_monotonic_roughly(void)
{
    return read_clock(CLOCK_MONOTONIC_COARSE);
}

int64_t clock_steady(void)
{
    return clock_steady_at(read_clock(CLOCK_MONOTONIC));
}

int64_t clock_steady_at(int64_t monotonic)
{
    return monotonic + steady_offset;
}

struct time_text clock_rfc3339(int64_t ms)
{
    struct time_text out;
    struct tm parts = {0};
    gmtime_r(&(time_t){ms / 1000}, &parts);
    size_t len = strftime(out.text, sizeof(out.text), "%Y-%m-%dT%H:%M:%S", &parts);
    snprintf(out.text + len, sizeof(out.text) - len, ".%03dZ", (int)(ms % 1000));
    return out;
}
