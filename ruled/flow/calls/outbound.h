/* outbound: what the blocks that wait for an answer share: attempts, the breaker, late messages, dead
 * letters, and going on with the run. */
#pragma once

#include "ruled/flow/calls/courier.h"

/* Rows for the table of a struct that has a struct call_settings as `call`. */
#define CALL_FIELD(tag, member, ...) FIELD_AS(tag, call.member, #member, __VA_ARGS__)
#define CALL_FIELDS(tag)                                                      \
    CALL_FIELD(tag, timeout_ms, .preset = "10000", .min = 1000, .max = 30000, \
               .doc = "Time for one attempt."),                               \
        CALL_FIELD(tag, retry_attempts, .preset = "3", .min = 1, .max = 5,    \
                   .doc = "Attempts, the first included."),                   \
        CALL_FIELD(tag, retry_delay_ms, .preset = "1000", .max = 60000,       \
                   .doc = "Pause before the second attempt; it doubles."),    \
        CALL_FIELD(tag, max_parallel, .preset = "0", .max = 64,               \
                   .doc = "Most calls under way. 0 sets no cap of its own."), \
        LATE_FIELD(tag, call.late)
#define LATE_FIELD(tag, member)                                                         \
    FIELD_AS(tag, member, "late", .choices = CHOICES("skip", "send"), .preset = "skip", \
             .doc =                                                                     \
                 "skip stops a late message. send sends it, and has calls wait while the target is away.")

enum fate outbound_hear(struct asker *asker, struct answer *answer);
void outbound_sweep(struct asker *asker);

/* The first step of a run: gives the connection's settings, or NULL if the block is done with the message. */
const void *outbound_begin(struct visit *visit, const struct courier_type *type, const char *connection,
                           const struct call_settings *settings);
/* The last step, outside a test. `row` is from block_new_row(); `errand` says what to ask for. */
void outbound_send(struct visit *visit, struct row row, struct errand errand);

/* Fails the block for what is the operator's to mend, and keeps the message as a dead letter. */
void outbound_refuse(struct visit *visit, const char *code, const char *reason);

/* Reports the connection to apid. */
void outbound_uses(struct setup *setup, const char *field, const char *connection, const char *type);
