/* variables: one flow's variables, or the global ones, kept on a shelf and ready to be read as one object. */
#pragma once

#include "ruled/flow/shelf.h"

struct variables;

/* The caller owns the results, and the shelf stays its own. */
struct variables *variables_new(struct shelf *shelf, size_t most_bytes);
struct variables *variables_copy(const struct variables *from, struct shelf *shelf);
void variables_free(struct variables *variables); /* accepts NULL */

/* Later changes leave it as it is, until variables_sweep(). */
struct value variables_object(const struct variables *variables);
/* Null or undefined removes it. False, and nothing changes, if they would not fit. */
MUST_USE bool variables_set(struct variables *variables, struct bytes name, struct value value);

size_t variables_garbage(void); /* the memory of old values */
void variables_sweep(void);     /* between runs */
