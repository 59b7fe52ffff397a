#include "ruled/outbox/retry.h"

#include "common/clock.h"

enum {
    /* Failures while later rows are accepted. A target that fails half its calls at random loses 1 row in
     * 30,000 to the dead letters; a bad row gets there in about 12 s. */
    STRIKES_UNORDERED = 15,
    LONGEST_REST_AFTER_STRIKE_MS = 1000,

    FAULTS_BEFORE_SCOUTING = 9, /* in an ordered action; also about 12 s */
    STRIKES_ORDERED = 2,

    LONGEST_RETRY_AFTER_MS = 300000,
    LEAST_WAKE_GAP_MS = 10, /* each wake looks at every resting row */
};

static int64_t backoff(const struct resource_opts *options, uint32_t failures)
{
    int64_t pause = options->initial_backoff.ms;
    for (uint32_t i = 1; i < failures && pause < options->max_backoff.ms; i++)
        pause *= 2;
    return MIN(pause, MAX(options->max_backoff.ms, options->initial_backoff.ms));
}

static bool judge_fault(struct retry *retry, struct attempt *attempt, struct entry *entry)
{
    bool others_pass = retry->newest_delivered > MAX(entry->number, retry->newest_failed);
    if (!attempt->ordered)
        retry->newest_failed = MAX(retry->newest_failed, entry->number);
    entry->faults++;
    entry->strikes += others_pass && attempt->alone;
    attempt->suspect |= !others_pass || attempt->ordered;
    if (!attempt->ordered) {
        int64_t rest = backoff(attempt->options, entry->faults);
        entry->due = clock_steady() + (others_pass ? MIN(rest, LONGEST_REST_AFTER_STRIKE_MS) : rest);
    }
    return entry->strikes < (attempt->ordered ? STRIKES_ORDERED : STRIKES_UNORDERED);
}

bool retry_judge_row(struct retry *retry, struct attempt *attempt, struct entry *entry, enum verdict verdict)
{
    entry->due = 0;
    if (verdict == VERDICT_UNTRIED)
        return true;
    if (verdict == VERDICT_DELIVERED || verdict == VERDICT_REJECTED) {
        attempt->delivered |= verdict == VERDICT_DELIVERED;
        if (verdict == VERDICT_DELIVERED)
            retry->newest_delivered = MAX(retry->newest_delivered, entry->number);
        return false;
    }

    bool innocent = true;
    if (verdict == VERDICT_UNAVAILABLE) {
        attempt->unavailable = true;
        retry->newest_delivered = 0;
    } else {
        innocent = judge_fault(retry, attempt, entry);
    }
    int64_t allowed = attempt->options->max_retries;
    return (entry->tries++ < allowed || allowed < 0) && innocent;
}

void retry_judge_call(struct retry *retry, const struct attempt *attempt, const struct queue *queue)
{
    if (attempt->delivered && !attempt->unavailable) {
        retry->failures = 0;
        retry->resume_at = 0;
        retry->scout_next = false;
    }
    bool failed = attempt->unavailable || (attempt->suspect && (attempt->ordered || !attempt->delivered));
    if (!failed || (retry->failures && attempt->round != retry->round))
        return;

    retry->round++;
    retry->failures += !attempt->scout || !retry->failures;
    int64_t asked = MIN(attempt->retry_after_ms, LONGEST_RETRY_AFTER_MS);
    retry->resume_at = clock_steady() + MAX(backoff(attempt->options, retry->failures), asked);

    const struct entry *first = LIST_HEAD_ITEM(&queue->ready, entry, node);
    retry->scout_next =
        !attempt->unavailable && !attempt->scout && !asked &&
        (!attempt->ordered || (first && first->faults >= FAULTS_BEFORE_SCOUTING && !first->strikes));
}

struct entry *retry_scout(const struct retry *retry, const struct queue *queue, bool ordered)
{
    if (!retry->scout_next)
        return NULL;
    struct entry *best = NULL;
    LIST_EACH(entry, &queue->ready, entry, node) {
        if (entry->faults == 0)
            return entry;
        if (ordered && entry->node.prev && (!best || entry->faults < best->faults))
            best = entry;
    }
    return best;
}

bool retry_lacks_scouts(const struct retry *retry, const struct queue *queue)
{
    const struct entry *last = LIST_ITEM(queue->ready.last, entry, node);
    return retry->scout_next && (!last || last->faults);
}

uint64_t retry_call_size(const struct entry *first, uint64_t usual)
{
    return first->faults < 2 ? usual : MAX(usual >> MIN(2 * (first->faults - 1), 63), 1);
}

void retry_rest(struct retry *retry, struct entry *entry)
{
    list_append(&retry->resting, &entry->node);
    retry->next_wake = MIN(retry->next_wake, entry->due);
}

int64_t retry_wake(struct retry *retry, struct queue *queue, int64_t now)
{
    if (now < retry->next_wake)
        return retry->next_wake;
    int64_t next = FOREVER;
    struct list woken = {0};
    LIST_EACH(entry, &retry->resting, entry, node) {
        if (entry->due > now) {
            next = MIN(next, entry->due);
            continue;
        }
        if (woken.last && LIST_ITEM(woken.last, entry, node)->number > entry->number)
            queue_give_back(queue, &woken);
        list_remove(&retry->resting, &entry->node);
        list_append(&woken, &entry->node);
    }
    queue_give_back(queue, &woken);
    return retry->next_wake = next == FOREVER ? next : MAX(next, now + LEAST_WAKE_GAP_MS);
}
