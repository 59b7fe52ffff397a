#include "mqttd/admin/scan.h"

enum { STEPS_IN_SLICE = 8192, REST_MS = 1 };

static void run_slice(struct timer *timer)
{
    struct scan *scan = CONTAINER_OF(timer, scan, timer);
    scan->tenant = tenant_argument(scan->arguments);
    scan->rests = false;
    for (int steps = 0; steps < STEPS_IN_SLICE && !scan->rests; steps++) {
        if (!scan->step(scan)) {
            timer_stop(timer);
            scan->end(scan);
            return;
        }
    }
    timer_start(timer, REST_MS);
}

struct scan *scan_new(struct call *call, struct value arguments, size_t state_size)
{
    struct arena *arena = call_arena(call);
    struct scan *scan = ARENA_NEW(arena, scan);
    struct value limit = value_get(arguments, "limit");
    *scan = (struct scan){.call = call,
                          .arguments = arguments,
                          .state = arena_zalloc(arena, state_size),
                          .data = builder_array(arena),
                          .offset = value_get(arguments, "offset").integer,
                          .limit = value_is_set(limit) ? limit.integer : INT64_MAX,
                          .timer.run = run_slice};
    return scan;
}

void scan_start(struct scan *scan, bool (*step)(struct scan *scan), void (*end)(struct scan *scan))
{
    scan->step = step;
    scan->end = end;
    run_slice(&scan->timer);
}

bool scan_takes_next(struct scan *scan)
{
    return scan->count++ >= scan->offset && scan->data.value.len < scan->limit;
}

void scan_add(struct scan *scan, struct value item)
{
    builder_add(&scan->data, value_copy(scan->data.arena, item));
}

void scan_reply_page(struct scan *scan)
{
    call_reply(scan->call,
               OBJECT(scan->data.arena, {"count", value_int(scan->count)}, {"data", scan->data.value}));
}

void scan_reply_items(struct scan *scan)
{
    call_reply(scan->call, scan->data.value);
}

static bool is_same(struct value a, struct value b)
{
    return a.type == b.type && (a.type == VALUE_STRING ? bytes_equal(value_bytes(a), value_bytes(b))
                                : a.type == VALUE_BOOL ? a.boolean == b.boolean
                                                       : a.integer == b.integer);
}

bool scan_admits(const struct scan *scan, const char *argument, struct value actual)
{
    struct value wanted = value_get(scan->arguments, argument);
    EACH_ITEM(each, wanted)
        if (is_same(*each, actual))
            return true;
    return !value_is_set(wanted) || is_same(wanted, actual);
}
