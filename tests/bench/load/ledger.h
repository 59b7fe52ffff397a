/* ledger: what one publisher has sent and the system still owes for it. A ledger has a fixed ring of bursts,
 * and a place is used again only once all that was owed for it has come: this bounds what is outstanding.
 * Whatever comes that was not owed fails the run. */
#pragma once

#include "histogram.h"
#include "plan.h"

#include <stdbool.h>

enum { LEDGER_MAX_BURST = 64 };

/* Summed over all the ledgers that share it. */
struct tally {
    uint64_t sent, arrived, reordered;
    uint64_t owed; /* deliveries and PUBACKs that have not come yet */
    struct histogram latency;
};

struct ledger;

/* Lives until exit, and borrows the plan and the tally. Each reading is owed to `copies` receivers. */
struct ledger *ledger_new(const struct plan *plan, uint32_t copies, struct tally *tally);

bool ledger_has_room(const struct ledger *ledger);
bool ledger_awaits_pubacks(const struct ledger *ledger);

/* Enters one burst and returns the number of its first reading. Reading N has packet id N % window + 1. */
uint32_t ledger_send(struct ledger *ledger, int64_t time);
void ledger_arrive(struct ledger *ledger, uint32_t number, uint32_t copy, int64_t time);
void ledger_puback(struct ledger *ledger, uint16_t packet_id);
