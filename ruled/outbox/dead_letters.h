/* dead_letters: rows that could not be delivered, kept with the reason until an operator replays or deletes
 * them. */
#pragma once

#include "proto/link.h"

enum { NO_STEP = -1 };

/* Adds to the next checkpoint. `step` is the place in its rule of a built-in action that could not make its
 * message, or NO_STEP for a row that belongs in the action's outbox. */
void dead_letters_add(struct bytes action, int64_t step, struct bytes record, const char *reason);

/* Runs such a built-in action again; false if its rule no longer has it. */
typedef bool replay_step_fn(const struct row *row, size_t step);
void dead_letters_open(replay_step_fn *replay_step); /* before anything is added to the store */
uint64_t dead_letters_count(void);

void dead_letters_list(void *context, struct call *call, struct value filter);
void dead_letters_replay(void *context, struct call *call, struct value filter);
void dead_letters_delete(void *context, struct call *call, struct value filter);
