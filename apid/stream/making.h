/* making: what is shared by the functions that turn a sink's or a stream's properties into a connector. */
#pragma once

#include "apid/http/members.h"
#include "apid/stream/sink_targets.h"

/* A sink or a stream on its way to being a target. */
struct making {
    struct arena *arena;
    const struct settings *node;
    struct value settings; /* those that have not been taken; ruled gets what is left */
    struct sink_target *target;
    struct error *err;
};

/* Loads the settings that the table has rows for, and takes them out. */
MUST_USE bool take(struct making *making, const struct field *fields, void *out);
/* The same for certificationPath and its like, which become a connector's `ssl`. */
MUST_USE bool take_tls(struct making *making, bool enable, struct value *ssl);
void pass_on(struct making *making, const char *name, struct value value); /* to ruled */

bool is_one_of(struct bytes name, const char *const *names);    /* in any letter case */
struct value literally(struct arena *arena, struct bytes text); /* as a template with no placeholder */
