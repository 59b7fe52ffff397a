/* codec: what it takes to add a format, which is one of these and a line in format.c. */
#pragma once

#include "ruled/formats/format.h"

struct format {
    const struct codec *codec;
    struct bytes schema_id, delimiter;
    bool has_header;
    struct value fields; /* an array, which may be empty */
};

struct codec {
    const char *name;
    bool (*check)(const struct format *format, struct error *err); /* may be NULL */
    /* Gives a row or an array of rows. */
    bool (*decode)(const struct format *format, struct arena *arena, struct bytes payload, struct value *out,
                   struct error *err);
    bool (*encode)(const struct format *format, struct value value, struct buffer *out, struct error *err);
    struct value (*columns)(const struct format *format, struct arena *arena); /* may be NULL */
};

extern const struct codec delimited_codec, protobuf_codec, custom_codec;

/* For a format whose payload holds one row: that row, be it alone or in an array. */
MUST_USE bool codec_sole_row(const struct format *format, struct value value, struct value *row,
                             struct error *err);
