/* trial: checks and dry runs of a rule's document, through the live compiler and evaluator. Nothing is
 * counted. */
#pragma once

#include "proto/link.h"

void trial_check(void *context, struct call *call, struct value arguments);
void trial_run(void *context, struct call *call, struct value arguments);
