/* batch: cuts leases into driver calls, and feeds them to each connector as its lanes come free.
 * The driver's side of a batch is in driver.h. */
#pragma once

#include "sinkd/lease.h"

/* Writes the lease's rows, then calls lease_answer(); never before it returns. */
void batches_start(struct lease *lease);

/* Soon gives up those that wait at this connector and whose lease is halted. */
void batches_sweep(struct connector *connector);
