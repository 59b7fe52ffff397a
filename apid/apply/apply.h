/* apply: /api/v5/configuration, which exports every stored object, and applies such a document. */
#pragma once

#include "apid/http/request.h"

handler_fn configuration_export, configuration_apply;
extern const struct field apply_fields[]; /* its query */
