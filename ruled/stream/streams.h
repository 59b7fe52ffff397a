/* streams: where the rest of ruled hands over to streams and tables. */
#pragma once

#include "ruled/stream/stream_rule.h"

/* Once the catalog is loaded. */
MUST_USE bool streams_recover(struct error *err);

/* For each change to an object of the kind `stream`. It owns their .data. */
void streams_follow(struct object *object);
/* For each rule that is installed, before the one that it replaces is freed. */
void streams_install(struct rule *rule);

/* Is shown each message ahead of the rules. */
void streams_overhear(struct input *input);
