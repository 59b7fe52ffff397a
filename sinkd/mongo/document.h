/* document: a row as BSON. A value stays a value: {"$date": ...} in a payload is an object like any other. */
#pragma once

#include <bson/bson.h>

#include "common/fields.h"

/* Appends the object's members. `id` becomes its _id, unless it has one. */
MUST_USE bool document_fill(bson_t *document, struct value object, const char *id, struct texts date_fields,
                            struct error *err);
