/* traffic: the publishers and receivers of one run. */
#pragma once

#include "ledger.h"
#include "plan.h"

/* Returns when all clients are connected and subscribed. Borrows both until exit, and keeps the tally. */
void traffic_start(const struct plan *plan, struct tally *tally);

/* Publishes and receives for this long. */
void traffic_run(uint32_t milliseconds);

/* Receives until nothing is owed. Fails the run if that takes longer than the plan's patience. */
void traffic_drain(void);
