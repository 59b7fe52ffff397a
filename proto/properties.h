/* properties: a message's MQTT 5 properties under the names that rules use, such as "Content-Type". */
#pragma once

#include "common/buffer.h"
#include "common/error.h"
#include "common/value.h"

/* An object that borrows from `wire`. "User-Property" is always there, as an object;
 * "User-Property-Pairs", an array of {key, value}, when there are any. */
struct value properties_to_value(struct arena *arena, struct bytes wire);

/* Appends one of the properties that a publish may carry on. A number may be given as text. */
MUST_USE bool properties_add(struct buffer *wire, struct bytes name, struct value value, struct error *err);
MUST_USE bool properties_add_user(struct buffer *wire, struct bytes key, struct bytes value,
                                  struct error *err);
