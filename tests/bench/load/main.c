/* weir-load: makes one run's traffic and checks all that arrives. It prints "start" and "stop" around the
 * measurement, then its figures as JSON once nothing is owed. Any fault ends it with status 1. */
#include "base.h"
#include "traffic.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { MAX_CONNECT_SECONDS = 60 };

struct mark {
    int64_t time, cpu;
    uint64_t arrived;
};

static struct mark mark(const char *name, const struct tally *tally)
{
    puts(name);
    fflush(stdout);
    return (struct mark){now(), cpu_time(), tally->arrived};
}

/* Connections last until the exit, and only epoll points at them, where LeakSanitizer cannot look. */
int __lsan_is_turned_off(void);
int __lsan_is_turned_off(void)
{
    return 1;
}

int main(int argc, char **argv)
{
    static struct plan plan;
    static struct tally tally;
    plan = plan_parse(argc, argv);
    alarm(MAX_CONNECT_SECONDS + (plan.warmup_ms + plan.measure_ms + plan.patience_ms) / 1000);

    traffic_start(&plan, &tally);
    traffic_run(plan.warmup_ms);
    struct mark start = mark("start", &tally);
    memset(&tally.latency, 0, sizeof tally.latency);
    traffic_run(plan.measure_ms);
    uint64_t p50 = histogram_quantile(&tally.latency, 0.5);
    uint64_t p99 = histogram_quantile(&tally.latency, 0.99);
    struct mark stop = mark("stop", &tally);
    traffic_drain();

    printf("{\"elapsed_ns\":%" PRId64 ",\"cpu_ns\":%" PRId64 ",\"arrived\":%" PRIu64 ",\"p50_ns\":%" PRIu64
           ",\"p99_ns\":%" PRIu64 ",\"sent_in_all\":%" PRIu64 ",\"reordered\":%" PRIu64 "}\n",
           stop.time - start.time, stop.cpu - start.cpu, stop.arrived - start.arrived, p50, p99, tally.sent,
           tally.reordered);
    return 0;
}
