/* lookup: answers ruled's question for a lookup table, which is {table, column, keys}. The answer has an item
 * for each of the first keys, and for one at least: an array of the rows that have that key, or the text of
 * why they can never be had. */
#pragma once

#include "proto/link.h"

struct lookup;

/* The method `lookup`. Its arguments are the question, with `connector` and `connector_id` as for a probe. */
void lookup_start(void *context, struct call *call, struct value arguments);

/* For the driver. It copies the answer, which counts only if `failure` is NULL. */
void lookup_end(struct lookup *lookup, struct value answer, const char *failure);
