/* wire: how each type travels. */
#pragma once

#include "ruled/formats/protobuf/protobuf.h"

enum wire { WIRE_VARINT, WIRE_64, WIRE_SIZED, WIRE_GROUP_START, WIRE_GROUP_END, WIRE_32 };

static const struct pb_layout {
    enum wire wire;
    int bits; /* of an integer; 0 for other types */
    enum { UNSIGNED, SIGNED, ZIGZAG } sign;
} pb_layouts[PB_TYPES] = {
    [PB_INT32] = {WIRE_VARINT, 32, SIGNED},
    [PB_INT64] = {WIRE_VARINT, 64, SIGNED},
    [PB_UINT32] = {WIRE_VARINT, 32, UNSIGNED},
    [PB_UINT64] = {WIRE_VARINT, 64, UNSIGNED},
    [PB_SINT32] = {WIRE_VARINT, 32, ZIGZAG},
    [PB_SINT64] = {WIRE_VARINT, 64, ZIGZAG},
    [PB_FIXED32] = {WIRE_32, 32, UNSIGNED},
    [PB_FIXED64] = {WIRE_64, 64, UNSIGNED},
    [PB_SFIXED32] = {WIRE_32, 32, SIGNED},
    [PB_SFIXED64] = {WIRE_64, 64, SIGNED},
    [PB_ENUM] = {WIRE_VARINT, 32, SIGNED},
    [PB_BOOL] = {WIRE_VARINT},
    [PB_FLOAT] = {WIRE_32},
    [PB_DOUBLE] = {WIRE_64},
    [PB_STRING] = {WIRE_SIZED},
    [PB_BYTES] = {WIRE_SIZED},
    [PB_MESSAGE] = {WIRE_SIZED},
};

union pb_bits {
    uint64_t large;
    double real;
    uint32_t small;
    float single;
};

static inline bool pb_repeats(const struct pb_field *field)
{
    return field->label >= PB_REPEATED;
}

static inline bool pb_is_map(const struct pb_field *field)
{
    return field->message && field->message->is_map_entry;
}
