/* send: all of a plan but its settings, to the running Weir. Both report on standard error. */
#pragma once

#include "ctl/import/plan.h"
#include "ctl/rest.h"

/* Adds only what is missing, so it can be run again. Needs no Weir if there is nothing to send. */
MUST_USE bool send_plan(struct plan *plan, const struct rest_options *options);
void send_describe(struct plan *plan);
