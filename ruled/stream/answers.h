/* answers: what the SQL lookup tables say to some messages of one rule. It is fetched through a worker, or
 * comes from the cache that all rules share. */
#pragma once

#include "common/loop.h"
#include "ruled/stream/stream.h"

struct answers;

struct answers *answers_new(struct task *wake); /* which is deferred whenever a worker has replied */
void answers_free(struct answers *answers);

/* Between a call and one with NULL, lookups read these answers. One that they lack finds no row, and is
 * noted as wanted. */
void answers_use(struct answers *answers);
struct value answers_look_up(const struct source *source, struct bytes column, struct value value,
                             struct arena *arena); /* as struct source has it */

bool answers_are_wanted(const struct answers *answers);
/* Asks for some of what is wanted, if it is time to. Returns when to call again, unless woken before. */
int64_t answers_fetch(struct answers *answers, int64_t now);
const char *answers_trouble(const struct answers *answers); /* NULL unless the last question failed */
void answers_forget(struct answers *answers);               /* while none is wanted */
