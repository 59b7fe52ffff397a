/* republish: mqttd as the worker for rows that rules publish. They go to subscribers, never back to the
 * rules. */
#pragma once

#include "proto/link.h"

/* Sends its verdict once all that had to be stored is committed. */
void republish_lease(struct peer *ruled, const struct lease_record *lease);
void republish_abandon(void); /* ruled is gone, and its verdicts with it */
