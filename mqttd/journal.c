#include "mqttd/journal.h"

#include <inttypes.h>

#include "common/alarm.h"
#include "common/clock.h"
#include "common/disk.h"
#include "common/loop.h"
#include "mqttd/config.h"
#include "mqttd/schema.h"

enum {
    SOON_MS = 1000,
    WATCH_MS = 1000,
    WORTH_A_COMMIT = 1 * MIB,
    MOST_PENDING = 16 * MIB,
    SWAMPED = 64 * MIB,
    TIGHT_PERCENT = 80
};

static const char filling_alarm[] = "disk_filling:mqttd", full_alarm[] = "disk_full:mqttd";

static struct {
    struct store *store;
    struct journal_hooks hooks;
    uint64_t asked, started, done;
    int64_t started_at;
    struct list waiters[2]; /* by the ticket's parity: only two can be outstanding */
    int64_t allowance;
    bool tight;
    struct task commit;
    struct timer interval, soon, watch;
} journal;

static void measure_disk(void)
{
    int64_t used = store_used_bytes(journal.store);
    journal.allowance = disk_allowance(config, SHARE_MQTTD, used);
    journal.tight = used >= journal.allowance / 100 * TIGHT_PERCENT;
    if (journal.tight)
        alarm_raise(filling_alarm, "mqttd holds %" PRId64 " of the %" PRId64 " bytes that it may", used,
                    journal.allowance);
    else
        alarm_clear(filling_alarm);
    if (used >= journal.allowance)
        alarm_raise(full_alarm,
                    "mqttd is at its disk bound: publishes that must be stored wait unacknowledged");
    else
        alarm_clear(full_alarm);
}

/* Runs while a commit is under way or room is short, since others can fill and free the disk too. */
static void watch_disk(struct timer *timer)
{
    measure_disk();
    if (store_trouble(journal.store))
        store_commit(journal.store, NULL, NULL); /* hands over the deletions that may make room */
    if (journal.tight || journal.done < journal.started)
        timer_start(timer, WATCH_MS);
}

static void committed(void *context)
{
    (void)context;
    journal.done++;
    measure_disk();
    struct list *due = &journal.waiters[journal.done & 1];
    for (struct waiter *waiter; (waiter = LIST_HEAD_ITEM(due, waiter, node));) {
        journal_cancel(waiter);
        waiter->run(waiter);
    }
    journal.hooks.after_commit();
    if (journal.asked > journal.started)
        loop_defer(&journal.commit);
}

static void start_commit(void)
{
    journal.hooks.before_commit();
    journal.started++;
    journal.started_at = clock_steady();
    timer_stop(&journal.soon);
    if (!timer_is_running(&journal.watch))
        timer_start(&journal.watch, WATCH_MS);
    store_commit(journal.store, committed, NULL);
}

static void commit_if_due(struct task *task)
{
    (void)task;
    if (journal.asked <= journal.started || journal.done < journal.started)
        return;
    int64_t wait = journal.started_at + config->node.commit_interval.ms - clock_steady();
    if (wait > 0)
        timer_start(&journal.interval, wait);
    else
        start_commit();
}

static void ask_now(struct timer *timer)
{
    (void)timer;
    journal_ask();
}

bool journal_open(const struct journal_hooks *hooks, struct error *err)
{
    journal.store = disk_open_queue(config, &mqttd_schema, err);
    if (!journal.store)
        return false;
    journal.hooks = *hooks;
    journal.commit.run = commit_if_due;
    journal.interval.run = journal.soon.run = ask_now;
    journal.watch.run = watch_disk;
    watch_disk(&journal.watch);
    return true;
}

void journal_finish(void)
{
    store_wait(journal.store);
    if (journal.done == journal.started)
        start_commit();
    store_wait(journal.store);
}

void journal_close(void)
{
    loop_cancel(&journal.commit);
    store_free(TAKE(journal.store));
}

struct store *journal_store(void)
{
    return journal.store;
}

uint64_t journal_ticket(void)
{
    return journal.started + 1;
}

uint64_t journal_ask(void)
{
    loop_defer(&journal.commit);
    return journal.asked = journal_ticket();
}

void journal_ask_soon(void)
{
    if (store_pending_bytes(journal.store) >= WORTH_A_COMMIT)
        journal_ask();
    else if (!timer_is_running(&journal.soon))
        timer_start(&journal.soon, SOON_MS);
}

bool journal_has(uint64_t ticket)
{
    return ticket <= journal.done;
}

void journal_wait(struct waiter *waiter, uint64_t ticket)
{
    journal_cancel(waiter);
    waiter->ticket = ticket;
    list_append(&journal.waiters[ticket & 1], &waiter->node);
    if (ticket > journal.started)
        journal_ask();
}

void journal_cancel(struct waiter *waiter)
{
    if (waiter->ticket)
        list_remove(&journal.waiters[waiter->ticket & 1], &waiter->node);
    waiter->ticket = 0;
}

bool journal_is_tight(void)
{
    return journal.tight;
}

bool journal_is_full(void)
{
    return store_used_bytes(journal.store) >= journal.allowance || store_trouble(journal.store);
}

bool journal_is_behind(void)
{
    int64_t room = journal.allowance - store_used_bytes(journal.store);
    bool behind =
        (int64_t)store_pending_bytes(journal.store) >= MIN(room, MOST_PENDING) && !journal_is_full();
    if (behind)
        journal_ask(); /* what is pending may be of the kind that waits for another's commit */
    return behind;
}

bool journal_is_swamped(void)
{
    return store_pending_bytes(journal.store) >= SWAMPED;
}
