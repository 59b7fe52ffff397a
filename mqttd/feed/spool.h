/* spool: the feed's batches in the store.
 *
 * Each epoch's sequence numbers start above all that are stored, so a batch's last one is its key and
 * batches of all epochs have one order. */
#pragma once

#include "common/store.h"
#include "proto/record.h"

/* Sets *last to the highest sequence number stored; `epoch` goes on from there. */
MUST_USE bool spool_open(uint64_t epoch, uint64_t *last, struct error *err);

/* These add to the next commit. */
void spool_add(const struct batch_record *batch);
void spool_remove(const struct batch_record *batch);
/* Up to a position; with `and_older`, earlier epochs too. Returns how many sequence numbers that covers. */
uint64_t spool_forget(struct position position, bool and_older);

/* While it is held, what is forgotten stays in the store, for a backup whose copy of ruled is older. */
void spool_hold(bool is_held);

/* Notes what ruled already has: an array of struct position. */
void spool_resume(struct bytes positions);
/* Moves *cursor past what ruled has, and returns the end of the run of wanted batches that follows. */
uint64_t spool_skip(uint64_t *cursor);

/* Reads batches after `cursor` and up to `end`, until they add up to `bytes`. */
void spool_read(uint64_t cursor, uint64_t end, int64_t bytes, store_rows_fn *done, void *context);
struct batch_record spool_batch(struct value row); /* .records.data is NULL if it is damaged */
