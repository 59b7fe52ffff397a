/* packed: a value as bytes, with nothing lost: for links and stores, where JSON would change
 * binary strings and undefined, and nested msgpack would stop at 32 levels.
 *
 * The format is stored data. Each value is its type as one byte, then: a boolean's byte; a number's
 * 8 bytes; or a 4-byte count and that many bytes, items, or pairs of key and value. Little-endian. */
#pragma once

#include "common/buffer.h"
#include "common/value.h"

void value_pack(struct buffer *out, struct value value);

/* Strings in the result point into `packed`. False if the bytes are not exactly one value. */
MUST_USE bool value_unpack(struct arena *arena, struct bytes packed, struct value *out);
