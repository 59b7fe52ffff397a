/* retry: what an outbox does about failures.
 *
 * While a target fails it gets one call at a time, after a pause that doubles, however many rows wait.
 * A failure that may be a row's own fault is followed by a scout: a later row, sent alone. A row that keeps
 * failing while later ones are accepted is given up. An ordered action holds its scouts back for some
 * seconds, since one that is accepted overtakes the row. */
#pragma once

#include "proto/resource_opts.h"
#include "ruled/outbox/queue.h"

struct retry {
    uint32_t failures; /* rounds of them in a row; calls that were under way together are one round */
    uint64_t round;
    int64_t resume_at;
    bool scout_next;
    uint64_t newest_delivered, newest_failed; /* entry numbers */
    struct list resting;                      /* failed rows of an unordered action, until each is due */
    int64_t next_wake;                        /* none of those is due before this */
    struct error reason;                      /* of the last failure */
};

/* One call, as far as these rules care. */
struct attempt {
    const struct resource_opts *options;
    bool ordered, alone, scout;
    uint64_t round;
    int64_t retry_after_ms;

    /* What came of it, gathered from its rows. */
    bool delivered, unavailable, suspect;
};

/* Records the verdict on one row. Returns whether a row that failed is to be tried again; if so it may have
 * to rest until entry->due. */
bool retry_judge_row(struct retry *retry, struct attempt *attempt, struct entry *entry, enum verdict verdict);
void retry_judge_call(struct retry *retry, const struct attempt *attempt, const struct queue *queue);

/* The row to send alone now, or NULL. */
struct entry *retry_scout(const struct retry *retry, const struct queue *queue, bool ordered);
/* Whether a scout would have to come from disk. */
bool retry_lacks_scouts(const struct retry *retry, const struct queue *queue);
/* Calls that start with a row that has failed shrink, until the cause is alone. */
uint64_t retry_call_size(const struct entry *first, uint64_t usual);

/* Takes an entry that is in no list, until its .due. */
void retry_rest(struct retry *retry, struct entry *entry);
/* Returns rested rows to the queue, and says when the next is due, or FOREVER. */
int64_t retry_wake(struct retry *retry, struct queue *queue, int64_t now);
