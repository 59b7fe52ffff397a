/* script: a user's Lua, which reaches nothing outside itself and keeps nothing from one call to the next.
 * Use all scripts from one thread. docs/lua.md has what a script can use, and the limits. */
#pragma once

#include "common/error.h"
#include "common/value.h"

struct script;

/* Runs the source's top level, which defines its functions. The caller owns the result. */
struct script *script_load(struct bytes source, struct error *err);
void script_free(struct script *script); /* accepts NULL */
DEFINE_CLEANUP(script);

bool script_defines(const struct script *script, const char *function);

struct script_call {
    const char *function;
    struct value arguments; /* an array */
    struct arena *arena;

    struct value result;  /* wholly in the arena; undefined for nil */
    int64_t microseconds; /* of processor time, also after a failure */
};

MUST_USE bool script_call(const struct script *script, struct script_call *call, struct error *err);
