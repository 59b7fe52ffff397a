#include "plan.h"

#include "base.h"
#include "ledger.h"
#include "reading.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define NUMBER(name, member, ...)                        \
    {                                                    \
        name, offsetof(struct plan, member), __VA_ARGS__ \
    }

static const struct number {
    const char *name;
    size_t offset;
    uint32_t min, max;
    const char *doc;
} numbers[] = {
    NUMBER("--port", port, 1, 65535, "the broker's port on 127.0.0.1"),
    NUMBER("--tls", tls, 0, 1, "1: speak TLS to it"),
    NUMBER("--publishers", publishers, 0, READING_MAX_DEVICES, "publisher N sends to bench/in/N"),
    NUMBER("--subscribers", subscribers, 0, 50000, "subscriber N takes bench/in/N, or --filter TOPIC"),
    NUMBER("--qos", qos, 0, 1, "of publishes and subscriptions"),
    NUMBER("--burst", burst, 1, LEDGER_MAX_BURST, "messages in one write"),
    NUMBER("--window", window, 1, 65535, "messages that one publisher may have outstanding"),
    NUMBER("--pace", pace, 0, 1000000, "messages a second; 0 for no limit"),
    NUMBER("--filtered", filtered, 0, 1, "1: expect four fields of every second message"),
    NUMBER("--http-fd", http_fd, 3, 65535, "a listening socket on which messages arrive as POSTs"),
    NUMBER("--warmup-ms", warmup_ms, 0, 60000, "traffic before the measurement"),
    NUMBER("--measure-ms", measure_ms, 1, 120000, "length of the measurement"),
    NUMBER("--patience-ms", patience_ms, 1, 60000, "longest wait for an answer or the last message"),
};

static _Noreturn void usage(const char *fault)
{
    for (size_t i = 0; i < COUNT(numbers); i++)
        fprintf(stderr, "  %-14s N  %s\n", numbers[i].name, numbers[i].doc);
    fail("weir-load takes the options above; check %s", fault);
}

static void set_number(struct plan *plan, const char *name, const char *text)
{
    for (const struct number *number = numbers; number < numbers + COUNT(numbers); number++) {
        if (strcmp(number->name, name) != 0)
            continue;
        char *end;
        unsigned long value = strtoul(text, &end, 10);
        if (end == text || *end || value < number->min || value > number->max)
            fail("%s takes a number from %u to %u", name, number->min, number->max);
        *(uint32_t *)((char *)plan + number->offset) = (uint32_t)value;
        return;
    }
    usage(name);
}

struct plan plan_parse(int argc, char **argv)
{
    struct plan plan = {.burst = 1, .window = 1, .measure_ms = 2000, .patience_ms = 5000};
    for (int i = 1; i < argc; i += 2) {
        if (i + 1 == argc)
            usage(argv[i]);
        if (strcmp(argv[i], "--filter") == 0)
            plan.filter = argv[i + 1];
        else
            set_number(&plan, argv[i], argv[i + 1]);
    }
    if (!plan.port)
        usage("--port");
    if (plan.window % plan.burst)
        fail("--window must be a multiple of --burst");
    if (plan.publishers && !plan.subscribers == !plan.http_fd)
        fail("messages arrive either at --subscribers or on --http-fd");
    return plan;
}
