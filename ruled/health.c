#include "ruled/health.h"

#include "common/alarm.h"
#include "common/clock.h"
#include "ruled/outbox/workers.h"

/* How long after a start a missing worker is taken to be on its way. */
enum { FIRST_WAIT_MS = 2000 };

struct probe {
    struct health *health; /* NULL once the answer is of no use */
    struct node node;
};

static const struct error no_worker = {ERR_UNAVAILABLE, "no sinkd worker serves this connector"};
static struct list probes; /* owns those under way, which a link that closes leaves unanswered */

static const char *fault_of(const struct health *health)
{
    return health->deliveries   ? health->deliveries->message
           : health->fault.code ? health->fault.message
                                : NULL;
}

static void update_alarm(const struct health *health)
{
    if (health->alarm && fault_of(health))
        alarm_raise(health->alarm, "%s", fault_of(health));
    else if (health->alarm)
        alarm_clear(health->alarm);
}

void health_note(struct health *health, const struct error *fault)
{
    timer_stop(&health->timer);
    health->known = true;
    health->fault = fault ? *fault : (struct error){0};
    update_alarm(health);
}

static void on_answer(void *context, struct value result, const struct error *err)
{
    (void)result;
    struct probe *probe = context;
    struct health *health = probe->health;
    list_remove(&probes, &probe->node);
    free(probe);
    if (!health)
        return;
    health->probe = NULL;
    if (!err && health->outbox)
        outbox_note_good_probe(health->outbox);
    health_note(health, err);
    timer_start(&health->timer, health->interval_ms);
}

void health_ask_worker(struct bytes connector_id, struct value arguments, reply_fn *done, void *context)
{
    struct peer *worker = workers_peer_for(connector_id);
    if (worker)
        peer_call(worker, "probe", arguments, done, context);
    else
        done(context, UNDEFINED, &no_worker);
}

void health_probe_now(struct health *health)
{
    if (health->probe || !value_is_set(health->arguments))
        return;
    health->probe = NEW(probe);
    health->probe->health = health;
    list_append(&probes, &health->probe->node);
    health_ask_worker(health->connector_id, health->arguments, on_answer, health->probe);
}

static void on_timer(struct timer *timer)
{
    health_probe_now(CONTAINER_OF(timer, health, timer));
}

void health_release(struct health *health)
{
    if (health->probe)
        health->probe->health = NULL;
    if (health->alarm)
        alarm_clear(health->alarm);
    timer_stop(&health->timer);
    arena_release(&health->arena);
    *health = (struct health){.timer.run = on_timer};
}

static int64_t first_wait_left(void)
{
    static int64_t end;
    end = end ?: clock_steady() + FIRST_WAIT_MS;
    return MAX(end - clock_steady(), 0);
}

void health_watch(struct health *health, const char *alarm, struct bytes connector_id, struct value arguments,
                  int64_t interval_ms)
{
    health_release(health);
    health->alarm = arena_copy(&health->arena, bytes_of(alarm)).data;
    health->connector_id = arena_copy(&health->arena, connector_id);
    health->arguments = value_copy(&health->arena, arguments);
    health->interval_ms = interval_ms;
    if (workers_count())
        health_probe_now(health);
    else
        timer_start(&health->timer, first_wait_left());
}

static void on_no_worker(struct timer *timer)
{
    health_note(CONTAINER_OF(timer, health, timer), &no_worker);
}

void health_await(struct health *health, const char *alarm)
{
    health_release(health);
    health->alarm = arena_copy(&health->arena, bytes_of(alarm)).data;
    health->timer.run = on_no_worker;
}

void health_note_no_worker(struct health *health)
{
    timer_start(&health->timer, workers_count() ? 0 : FIRST_WAIT_MS);
}

void health_set_off(struct health *health, const char *reason)
{
    health_release(health);
    health->known = true;
    error_set(&health->fault, ERR_UNAVAILABLE, "%s", reason);
}

void health_note_deliveries(struct health *health, const struct error *reason)
{
    if (!health->alarm)
        return;
    health->deliveries = reason;
    health->known = true;
    if (!reason)
        health->fault.code = ERR_NONE;
    update_alarm(health);
}

bool health_is_good(const struct health *health)
{
    return health->known && !fault_of(health);
}

struct value health_describe(const struct health *health, struct arena *arena)
{
    const char *status = !health->known ? "connecting" : fault_of(health) ? "disconnected" : "connected";
    return OBJECT(arena, {"status", value_text(status)}, {"status_reason", value_text(fault_of(health))});
}
