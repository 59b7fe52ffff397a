/* connections: what outbound blocks talk to, and webhook endpoints. Each is stored as {type, config}. */
#pragma once

#include "apid/model/config.h"

struct bytes connection_type(struct value doc); /* as users write it */

/* The one of the route's subject that the path names; NULL and the request's .err if there is none. */
const struct object *flow_target_of_path(struct request *request);

extern const char *const connection_type_names[]; /* ends with NULL */
const struct kind *connection_kind_named(struct arena *arena, const char *type);
