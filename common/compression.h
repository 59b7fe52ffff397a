/* compression: bytes packed and unpacked in one piece. */
#pragma once

#include "common/buffer.h"
#include "common/error.h"

enum { MAX_UNPACKED = 32 * MIB };

enum compression { COMPRESSION_ZLIB, COMPRESSION_GZIP, COMPRESSION_FLATE, COMPRESSION_ZSTD };
#define COMPRESSION_NAMES "zlib|gzip|flate|zstd"

/* By its name, in any case. */
MUST_USE bool compression_find(struct bytes name, enum compression *found, struct error *err);

/* Both append, so `data` must not lie in `out`. Unpacking fails past MAX_UNPACKED bytes. */
MUST_USE bool compression_pack(enum compression method, struct bytes data, struct buffer *out,
                               struct error *err);
MUST_USE bool compression_unpack(enum compression method, struct bytes data, struct buffer *out,
                                 struct error *err);
MUST_USE bool compression_unpack_within(enum compression method, struct bytes data, size_t most,
                                        struct buffer *out, struct error *err);
