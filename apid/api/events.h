/* events: sample events, for dry runs. */
#pragma once

#include "apid/http/request.h"

/* Whether a dry run's context names an `event_type` other than a publish. */
bool events_is_sample(struct value context);
/* Turns such a context, whose other members are columns, into the one that `rule.test` takes. */
MUST_USE bool events_make_sample(struct request *request, struct value *context);
