/* fault: why a flow, a connection or an endpoint is refused, as {code, message, node, field}. */
#pragma once

#include "apid/http/request.h"

/* `at` is any object with a `node` and a `field`, such as an item of a report. */
struct value fault_at(struct arena *arena, const char *code, struct value at, const char *format, ...)
    PRINTF(4);

/* These answer, and return true. */

/* For the request's .err, as fields_load() leaves it. */
bool refuse_field(struct request *request);
bool refuse_taken_id(struct request *request, const char *kind, const char *id);
/* For deleting what the path names. Both are arrays of ids. */
bool refuse_in_use(struct request *request, struct value flows, struct value rules);

/* A field's check, for the id of any of the three. */
bool check_plain_id(struct bytes id, struct error *err);

/* The body less what only an answer holds, so that it can be sent back, and with the path's id if it has
 * one. */
MUST_USE bool body_to_save(struct request *request, struct value *body);
