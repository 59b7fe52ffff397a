/* erlang: a file of Erlang terms, each with a final ".". Tuples and lists become arrays; atoms, strings and
 * binaries become strings. */
#pragma once

#include "ctl/import/plan.h"

/* Adds each term with its place, "name:line". They lie in the plan's arena. */
MUST_USE bool erlang_read(struct plan *plan, const char *name, const char *text, postings *terms);
