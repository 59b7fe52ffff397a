/* outlet: the feed's batches on their way to ruled, in order and within its credit.
 * The newest wait in memory; older ones, and those sent but not confirmed, in the spool. */
#pragma once

#include "proto/link.h"

enum batch_need {
    BATCH_FLEETING, /* stored only if it has to wait long */
    BATCH_DURABLE,  /* in the next commit */
    BATCH_EXACT,    /* and not sent before that */
    BATCH_MARKER,   /* and never dropped */
};

void outlet_open(uint64_t last_stored);

/* Copies the batch if need be. Returns how many older messages the DropOldest policy dropped for it. */
uint64_t outlet_add(struct batch_record record, enum batch_need need);
bool outlet_is_full(uint64_t more_messages);
/* Memory is filling while ruled works through it, so a short pause in reading may save a detour over the
 * disk. */
bool outlet_wants_pause(bool in_mid_read); /* stopping in mid-read costs a copy, so that comes later */
void outlet_store_all(void);               /* for a clean stop */

/* What has yet to be sent to ruled, and how long the oldest of it has waited. */
struct lag {
    uint64_t messages;
    int64_t ms;
};
struct lag outlet_lag(void);

/* The journal's hooks. */
void outlet_before_commit(void);
void outlet_after_commit(void);

/* What ruled says. */
void outlet_resume(struct peer *ruled, const struct resume_record *resume);
void outlet_credit(uint64_t bytes);
void outlet_confirm(struct position position);
void outlet_pause(void); /* it is gone */
