/* timeline: for a database that keeps one value for each series and millisecond. Of rows that arrive in the
 * same one, each later row takes the next that is free, instead of replacing the one before. */
#pragma once

#include "common/error.h"
#include "common/vector.h"

/* What one request has taken, so that its rows get the same times if they are sent again. */
struct claims {
    uint64_t server; /* a hash of its address */
    VECTOR(struct claim) made;
};

/* Moves *ms on if the series has had it. Fails if that would be too far from the truth. */
MUST_USE bool claims_add(struct claims *claims, uint64_t series, int64_t *ms, struct error *err);
void claims_withdraw(struct claims *claims, size_t kept); /* all but the first so many */
