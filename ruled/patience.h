/* patience: holds a call back briefly, so that its answer does not miss what is about to be known. */
#pragma once

#include "proto/link.h"

/* Tries to answer. Unless it is the last chance, it may return false to be asked again. `mark` is the
 * caller's. */
typedef bool attempt_fn(struct call *call, struct value arguments, uint64_t mark, bool last_chance);

void answer_within(int64_t limit_ms, struct call *call, struct value arguments, uint64_t mark,
                   attempt_fn *attempt);
