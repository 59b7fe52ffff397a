#include "ruled/outbox/outbox.h"

#include "common/clock.h"
#include "common/json.h"
#include "common/map.h"
#include "common/packed.h"
#include "ruled/checkpoint.h"
#include "ruled/outbox/dead_letters.h"
#include "ruled/outbox/dispatch.h"
#include "ruled/outbox/workers.h"

/* Why an outbox that is not open turns a row away. */
static const char *const refusals[] = {
    [OUTBOX_MISSING] = "the action, or the connector made through /api/v1, does not exist",
    [OUTBOX_STOPPED] = "the action or its connector is disabled",
    [OUTBOX_UNLINKED] = "the action's connector does not exist",
};

static struct map by_name;
static struct list all;
static uint64_t last_target;
static bool all_moving;
static void (*report_trouble)(struct outbox *outbox);
static struct task *progress;
static struct histogram latency;

static void count_row(uint64_t *counter, struct tally *tally, bool delivered)
{
    ++*counter;
    if (tally)
        ++*(delivered ? &tally->count.actions_success : &tally->count.actions_failed);
}

static void bury(struct outbox *outbox, struct bytes record, const char *reason)
{
    outbox->buried_recently++;
    dead_letters_add(outbox->queue.name, NO_STEP, record, reason);
    log_limited(LEVEL_WARN, "a row for %.*s is a dead letter: %s", SHOW(outbox->queue.name), reason);
}

void outbox_bury(struct outbox *outbox, const struct row *row, const char *reason)
{
    SCOPED(buffer) record = {0};
    record_write(&record, RECORD_ROW, row);
    bury(outbox, buffer_bytes(&record), reason);
}

/* Takes the entry out of `from`. With a reason it becomes a dead letter. */
static void settle(struct outbox *outbox, struct list *from, struct entry *entry, uint64_t *counter,
                   const char *reason)
{
    list_remove(from, &entry->node);
    count_row(counter, entry->tally, counter == &outbox->count.success);
    if (reason)
        bury(outbox, entry_record(entry), reason);
    queue_settle(&outbox->queue, entry, reason != NULL);
}

static void discard_first(struct outbox *outbox, uint64_t *counter, const char *reason)
{
    struct list taken = {0};
    struct entry *entry = LIST_HEAD_ITEM(&outbox->queue.ready, entry, node);
    queue_take(&outbox->queue, entry, &taken);
    settle(outbox, &taken, entry, counter, reason);
}

void outbox_pass_first(struct outbox *outbox)
{
    struct list taken = {0};
    struct entry *entry = LIST_HEAD_ITEM(&outbox->queue.ready, entry, node);
    queue_take(&outbox->queue, entry, &taken);
    queue_settle(&outbox->queue, entry, true);
}

/* Returns when the next row expires. */
static int64_t discard_expired(struct outbox *outbox, int64_t now)
{
    int64_t ttl = outbox->to.options.request_ttl.ms;
    for (struct entry *first;
         ttl != FOREVER && (first = LIST_HEAD_ITEM(&outbox->queue.ready, entry, node));) {
        if (first->queued + ttl > now)
            return first->queued + ttl;
        discard_first(outbox, &outbox->count.expired, NULL);
    }
    return FOREVER;
}

static bool is_in_excess(const struct outbox *outbox, const struct entry *first)
{
    const struct resource_opts *options = &outbox->to.options;
    struct amount waiting = queue_amount(&outbox->queue);
    amount_subtract(&waiting, outbox->leased.rows, outbox->leased.bytes);
    return first->number <= outbox->last_cleaned ||
           (options->max_buffer_bytes.bytes && waiting.bytes > (uint64_t)options->max_buffer_bytes.bytes) ||
           (options->max_buffer_rows && waiting.rows > (uint64_t)options->max_buffer_rows);
}

static void discard_excess(struct outbox *outbox)
{
    for (struct entry *first;
         (first = LIST_HEAD_ITEM(&outbox->queue.ready, entry, node)) && is_in_excess(outbox, first);)
        discard_first(outbox, &outbox->count.queue_full, NULL);
}

static void free_if_unused(struct outbox *outbox)
{
    if (outbox->holders || queue_amount(&outbox->queue).rows || outbox->queue.loading)
        return;
    workers_forget(outbox);
    map_remove(&by_name, &outbox->queue.name);
    list_remove(&all, &outbox->node);
    loop_cancel(&outbox->dispatch);
    timer_stop(&outbox->timer);
    bytes_free(outbox->queue.name);
    arena_release(&outbox->arena);
    free(outbox->shares.items);
    free(outbox);
}

static void note_cached(struct outbox *outbox)
{
    outbox->last_cached = queue_next_number(&outbox->queue) - 1;
}

static void on_dispatch(struct task *task)
{
    struct outbox *outbox = CONTAINER_OF(task, outbox, dispatch);
    if (!all_moving)
        return;
    int64_t now = clock_steady();
    int64_t next =
        retry_wake(&outbox->retry, &outbox->queue, outbox->to.state == OUTBOX_OPEN ? now : FOREVER);
    if (outbox->asker && outbox->asker->sweep)
        outbox->asker->sweep(outbox->asker);
    enum outbox_state state = outbox->to.state;
    while (state == OUTBOX_MISSING && outbox->queue.ready.first)
        discard_first(outbox, &outbox->count.not_found, refusals[state]);
    int64_t expiry = discard_expired(outbox, now);
    if (outbox->last_cleaned)
        discard_excess(outbox);
    int64_t due = state == OUTBOX_OPEN || state == OUTBOX_RETIRED ? dispatch_rows(outbox, now) : FOREVER;
    discard_excess(outbox);

    outbox->queue.stalled = outbox->retry.failures > 1 && !outbox->to.options.max_buffer_bytes.bytes;
    if (outbox->retry.failures)
        note_cached(outbox);
    queue_refill(&outbox->queue, retry_lacks_scouts(&outbox->retry, &outbox->queue));
    uint64_t lag = outbox->calls ? queue_amount(&outbox->queue).bytes - outbox->leased.bytes : 0;
    int64_t end_of_hold = pace_review(&outbox->pace, lag, now);
    next = MIN(MIN(next, end_of_hold), MIN(expiry, due));
    if (next != FOREVER)
        timer_start(&outbox->timer, next - now);
    loop_defer(progress);
    free_if_unused(outbox);
}

static void on_timer(struct timer *timer)
{
    loop_defer(&CONTAINER_OF(timer, outbox, timer)->dispatch);
}

void outbox_add(struct outbox *outbox, const struct row *row, struct tally *tally, bool durable)
{
    static struct buffer record;
    buffer_clear(&record);
    record_write(&record, RECORD_ROW, row);
    outbox->count.matched++;

    enum outbox_state state = outbox->to.state;
    int64_t bound = outbox->to.options.max_buffer_bytes.bytes;
    if ((outbox->full && !durable) || (bound && record.len > (size_t)bound)) {
        count_row(&outbox->count.queue_full, tally, false);
    } else if (state == OUTBOX_OPEN || state == OUTBOX_RETIRED) {
        queue_append(&outbox->queue, buffer_bytes(&record), row->queued, tally, durable);
    } else {
        count_row(state == OUTBOX_STOPPED ? &outbox->count.stopped : &outbox->count.not_found, tally, false);
        bury(outbox, buffer_bytes(&record), refusals[state]);
    }
    loop_defer(&outbox->dispatch);
}

void outbox_hold_back_next(struct outbox *outbox)
{
    outbox->held_back.last = queue_next_number(&outbox->queue);
    outbox->held_back.first = outbox->held_back.first ?: outbox->held_back.last;
    outbox->held_back.is_growing = true;
    checkpoint_now();
}

struct release {
    struct outbox *outbox;
    uint64_t last;
};

static void let_go(void *context)
{
    struct release *release = context;
    struct outbox *outbox = release->outbox;
    bool more_are_held = outbox->held_back.is_growing || outbox->held_back.last > release->last;
    outbox->held_back.first = more_are_held ? MIN(release->last + 1, outbox->held_back.last) : 0;
    loop_defer(&outbox->dispatch);
    outbox_drop(outbox);
    free(release);
}

static void let_go_after_checkpoint(struct outbox *outbox)
{
    struct release *release = NEW(release);
    *release = (struct release){outbox_hold(outbox->queue.name), outbox->held_back.last};
    outbox->held_back.is_growing = false;
    checkpoint_then(let_go, release);
}

static void rest(struct outbox *outbox, struct lease *lease, struct entry *entry)
{
    list_remove(&lease->entries, &entry->node);
    retry_rest(&outbox->retry, entry);
}

/* Returns false for a row that is given up, which is then the caller's to settle. */
static bool judge_row(struct outbox *outbox, struct lease *lease, struct entry *entry, enum verdict verdict)
{
    bool again = retry_judge_row(&outbox->retry, &lease->attempt, entry, verdict);
    if (verdict == VERDICT_DELIVERED)
        settle(outbox, &lease->entries, entry, &outbox->count.success, NULL);
    else if (verdict != VERDICT_UNTRIED && (!again || outbox->to.state == OUTBOX_RETIRED))
        return false;
    else if (entry->due)
        rest(outbox, lease, entry);
    return true;
}

static void bury_failed(struct outbox *outbox, struct lease *lease, struct entry *entry)
{
    settle(outbox, &lease->entries, entry, &outbox->count.failed, outbox->retry.reason.message);
}

static void forget_row(struct outbox *outbox, struct lease *lease, struct entry *entry, bool delivered)
{
    if (delivered)
        retry_judge_row(&outbox->retry, &lease->attempt, entry, VERDICT_DELIVERED);
    list_remove(&lease->entries, &entry->node);
    count_row(delivered ? &outbox->count.success : &outbox->count.failed, entry->tally, delivered);
    queue_settle(&outbox->queue, entry, true);
}

static void ask_about_row(struct outbox *outbox, struct lease *lease, struct entry *entry,
                          enum verdict verdict, struct bytes packed_reply)
{
    SCOPED(arena) arena = {0};
    struct bytes encoded = entry_record(entry);
    struct record record = {0};
    struct answer answer = {&record.row, verdict, .arena = &arena, .tries = entry->tries + 1,
                            .retry_after_ms = lease->attempt.retry_after_ms};
    if (verdict != VERDICT_DELIVERED)
        answer.reason = arena_copy(&arena, bytes_of(outbox->retry.reason.message)).data;
    if (!record_read(&encoded, &record) || !value_unpack(&arena, packed_reply, &answer.reply))
        answer.reply = UNDEFINED;

    enum fate fate = outbox->asker->hear(outbox->asker, &answer);
    if (fate == FATE_USUAL && judge_row(outbox, lease, entry, verdict))
        return;
    answer.is_given_up = fate == FATE_USUAL;
    if (answer.is_given_up)
        fate = outbox->asker->hear(outbox->asker, &answer);

    if (fate == FATE_REST) {
        entry->tries = answer.tries;
        entry->due = clock_steady() + answer.rest_ms;
        rest(outbox, lease, entry);
    } else if (fate == FATE_FORGET) {
        forget_row(outbox, lease, entry, verdict == VERDICT_DELIVERED);
    } else {
        bury_failed(outbox, lease, entry);
    }
}

/* The first of the replies, if it is that row's. */
static struct bytes take_reply(struct bytes *replies, size_t index)
{
    struct bytes rest = *replies;
    struct record record;
    if (!record_read(&rest, &record) || record.type != RECORD_REPLY || record.reply.id != index)
        return BYTES("");
    *replies = rest;
    return record.reply.body;
}

static void judge_rows(struct outbox *outbox, struct lease *lease, const struct verdict_record *verdict)
{
    struct bytes reasons = verdict->reasons, reason = BYTES("the worker gave no reason");
    struct bytes replies = verdict->replies;
    size_t index = 0;
    int64_t now = clock_steady();
    LIST_EACH(entry, &lease->entries, entry, node) {
        enum verdict each =
            verdict->verdicts.len ? (uint8_t)verdict->verdicts.data[index] : VERDICT_DELIVERED;
        if (each != VERDICT_DELIVERED && each != VERDICT_UNTRIED) {
            if (reasons.len)
                reason = bytes_cut(&reasons, '\0');
            error_set(&outbox->retry.reason, ERR_UNAVAILABLE, "%.*s", SHOW(reason));
            mishap_note(&outbox->last_failure, outbox->retry.reason.message);
        }
        if (each == VERDICT_DELIVERED)
            histogram_add(&latency, (now - entry->queued) * 1000);
        struct bytes reply = replies.len ? take_reply(&replies, index) : replies;
        if (outbox->asker && each != VERDICT_UNTRIED)
            ask_about_row(outbox, lease, entry, each, reply);
        else if (!judge_row(outbox, lease, entry, each))
            bury_failed(outbox, lease, entry);
        index++;
    }
}

static void try_afresh(struct outbox *outbox)
{
    outbox->retry = (struct retry){.round = outbox->retry.round + 1, .resting = outbox->retry.resting};
    loop_defer(&outbox->dispatch);
}

/* The target is back, so live rows need no longer wait out their own pause behind the cached ones. */
static void end_pause_of_live(const struct outbox *cache)
{
    struct outbox *live = outbox_find(cache->to.pair.partner);
    if (!live || !live->retry.failures)
        return;
    try_afresh(live);
    report_trouble(live);
}

void outbox_take_verdict(struct lease *lease, const struct verdict_record *verdict)
{
    struct outbox *outbox = lease->outbox;
    bool was_failing = outbox->retry.failures;
    list_remove(&outbox->leases, &lease->node);
    outbox->calls--;
    amount_subtract(&outbox->leased, lease->amount.rows, lease->amount.bytes);
    if (verdict) {
        lease->attempt.retry_after_ms = (int64_t)MIN(verdict->retry_after_ms, INT32_MAX);
        judge_rows(outbox, lease, verdict);
        pace_earn(&outbox->pace, verdict->verdicts.len ? 0 : lease->amount.rows);
    }
    queue_give_back(&outbox->queue, &lease->entries);
    retry_judge_call(&outbox->retry, &lease->attempt, &outbox->queue);
    if (outbox->to.pair.is_cache && was_failing && !outbox->retry.failures)
        end_pause_of_live(outbox);

    /* The rest of a deleted action's backlog would only fail the same way. */
    if (outbox->to.state == OUTBOX_RETIRED && lease->attempt.unavailable)
        outbox->to.state = OUTBOX_MISSING;
    if (was_failing != (outbox->retry.failures > 0))
        report_trouble(outbox);
    loop_defer(&outbox->dispatch);
}

struct outbox *outbox_find(struct bytes name)
{
    return MAP_GET(&by_name, name, outbox, queue.name);
}

static struct outbox *find_or_make(struct bytes name)
{
    struct outbox *outbox = outbox_find(name);
    if (outbox)
        return outbox;
    outbox = NEW(outbox);
    outbox->queue = (struct queue){.name = bytes_copy(name), .wake = &outbox->dispatch};
    outbox->target = last_target++;
    outbox->to.options.request_ttl.ms = FOREVER;
    outbox->wants_payload = true; /* an action that is yet to be made may */
    outbox->dispatch.run = on_dispatch;
    outbox->timer.run = on_timer;
    map_add(&by_name, &outbox->queue.name);
    list_append(&all, &outbox->node);
    return outbox;
}

struct outbox *outbox_hold(struct bytes name)
{
    struct outbox *outbox = find_or_make(name);
    outbox->holders++;
    return outbox;
}

void outbox_drop(struct outbox *outbox)
{
    if (outbox && --outbox->holders == 0)
        loop_defer(&outbox->dispatch);
}

static bool mentions_payload(struct bytes doc)
{
    return bytes_contain(doc, BYTES("${payload")) || bytes_contain(doc, BYTES("${.payload"));
}

static bool reads_payload(const struct destination *to)
{
    SCOPED(arena) arena = {0};
    struct value action;
    return mentions_payload(to->action) || mentions_payload(to->connector) ||
           (to->kind && to->kind->reads_payload &&
            json_parse(&arena, to->action, &action, &(struct error){0}) &&
            to->kind->reads_payload(value_get(action, "parameters")));
}

void outbox_aim(struct outbox *outbox, const struct destination *to)
{
    if (outbox->to.state == OUTBOX_MISSING || outbox->to.state == OUTBOX_RETIRED) {
        outbox->count = (struct action_counters){0};
        outbox->last_failure = (struct mishap){0};
    }
    workers_forget(outbox);
    arena_release(&outbox->arena);
    outbox->to = *to;
    outbox->to.connector_id = arena_copy(&outbox->arena, to->connector_id);
    outbox->to.connector = arena_copy(&outbox->arena, to->connector);
    outbox->to.action = arena_copy(&outbox->arena, to->action);
    outbox->to.pair.partner = arena_copy(&outbox->arena, to->pair.partner);
    outbox->queue.memory_rows = (uint64_t)to->options.memory_rows;
    outbox->queue.page_rows = (uint64_t)to->options.page_rows;
    outbox->revision++;
    outbox->wants_payload = reads_payload(to);
    try_afresh(outbox);
}

void outbox_set_consumer(struct outbox *outbox, struct consumer *consumer)
{
    outbox->consumer = consumer;
    outbox->to.state = consumer ? OUTBOX_OPEN : OUTBOX_MISSING;
    loop_defer(&outbox->dispatch);
}

void outbox_clean_cache(struct outbox *outbox)
{
    struct outbox *cache = outbox_find(outbox->to.pair.partner);
    if (cache)
        note_cached(outbox = cache);
    outbox->last_cleaned = outbox->last_cached;
    loop_defer(&outbox->dispatch);
}

void outbox_retire(struct outbox *outbox)
{
    outbox->to.state = outbox->to.state == OUTBOX_OPEN ? OUTBOX_RETIRED : OUTBOX_MISSING;
    try_afresh(outbox);
}

void outbox_note_good_probe(struct outbox *outbox)
{
    if (!outbox->retry.failures || queue_amount(&outbox->queue).rows)
        return;
    try_afresh(outbox);
    report_trouble(outbox);
}

struct value outbox_metrics(const struct outbox *outbox, struct arena *arena)
{
    static const struct outbox empty;
    if (!outbox)
        outbox = &empty;
    const struct action_counters *count = &outbox->count;
    struct amount held = queue_amount(&outbox->queue);
    return OBJECT(
        arena, {"total", value_uint(count->matched)}, {"matched", value_uint(count->matched)},
        {"success", value_uint(count->success)}, {"failed", value_uint(count->failed)},
        {"dropped", value_uint(count->queue_full + count->not_found + count->stopped + count->expired)},
        {"dropped.queue_full", value_uint(count->queue_full)},
        {"dropped.resource_not_found", value_uint(count->not_found)},
        {"dropped.resource_stopped", value_uint(count->stopped)},
        {"dropped.other", value_uint(count->expired)},
        {"queuing", value_uint(held.rows - outbox->leased.rows)},
        {"queuing_bytes", value_uint(held.bytes - outbox->leased.bytes)},
        {"inflight", value_uint(outbox->leased.rows)});
}

const struct list *outboxes(void)
{
    return &all;
}

const struct histogram *outboxes_latency(void)
{
    return &latency;
}

void outboxes_wake(void)
{
    LIST_EACH(outbox, &all, outbox, node)
        loop_defer(&outbox->dispatch);
}

void outboxes_set_moving(bool moving)
{
    all_moving = moving;
    outboxes_wake();
}

static void save_queues(bool is_last)
{
    LIST_EACH(outbox, &all, outbox, node) {
        queue_save(&outbox->queue, is_last);
        if (outbox->held_back.is_growing)
            let_go_after_checkpoint(outbox);
    }
}

static struct queue *queue_named(struct bytes name)
{
    return &find_or_make(name)->queue;
}

bool outboxes_open(void (*on_trouble)(struct outbox *outbox), struct task *on_progress, struct error *err)
{
    static const struct kind subscribers = {.natural_batch = 4096};
    report_trouble = on_trouble;
    progress = on_progress;
    checkpoint_add_saver(save_queues);

    SCOPED(arena) arena = {0};
    struct destination mqttd = {OUTBOX_OPEN, &subscribers};
    if (!resource_opts_load(UNDEFINED, &arena, &mqttd.options, err))
        return false;
    outbox_aim(outbox_hold(REPUBLISH_OUTBOX), &mqttd); /* the first, so its target is REPUBLISH_TARGET */
    if (!queues_recover(queue_named, err))
        return false;
    LIST_EACH(outbox, &all, outbox, node)
        note_cached(outbox);
    return true;
}
