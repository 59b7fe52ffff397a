/* protobuf: messages to values and back, by types that are described at run time. */
#pragma once

#include "common/json.h"

enum { PB_MAX_DEPTH = 100 };

/* Numbered as descriptor.proto has them. */
enum pb_type {
    PB_DOUBLE = 1,
    PB_FLOAT,
    PB_INT64,
    PB_UINT64,
    PB_INT32,
    PB_FIXED64,
    PB_FIXED32,
    PB_BOOL,
    PB_STRING,
    PB_GROUP,
    PB_MESSAGE,
    PB_BYTES,
    PB_UINT32,
    PB_ENUM,
    PB_SFIXED32,
    PB_SFIXED64,
    PB_SINT32,
    PB_SINT64,
    PB_TYPES,
};

enum pb_label {
    PB_OPTIONAL,
    PB_IMPLICIT, /* proto3's plain field: its zero is not sent */
    PB_REQUIRED,
    PB_REPEATED,
    PB_PACKED,
};

struct pb_field {
    uint32_t number;
    struct bytes name;
    enum pb_type type;
    enum pb_label label;
    const struct pb_message *message;
    uint32_t oneof;         /* 0, or a number that its alternatives share, up to the count of fields */
    struct value constants; /* an enum's: an object of name: number */
};

struct pb_message {
    const struct pb_field *fields; /* by rising number */
    uint32_t count;
    bool is_map_entry; /* its fields are a key and a value */
};

/* For types that are written out in C. */
#define PB_FIELD(number, name, ...)                   \
    {                                                 \
        number, {name, sizeof(name) - 1}, __VA_ARGS__ \
    }
#define PB_FIELDS(...)                                                               \
    {                                                                                \
        (const struct pb_field[]){__VA_ARGS__},                                      \
            sizeof((const struct pb_field[]){__VA_ARGS__}) / sizeof(struct pb_field) \
    }

enum pb_enums { PB_ENUM_NUMBERS, PB_ENUM_NAMES };

/* Gives an object that lies in the arena and the data. */
MUST_USE bool pb_decode(const struct pb_message *message, enum pb_enums enums, struct arena *arena,
                        struct bytes data, struct value *out, struct error *err);

/* Appends an object. Members that are null, or that the message has no field for, are left out. */
MUST_USE bool pb_encode(const struct pb_message *message, struct value object, struct buffer *out,
                        struct error *err);

/* As format_columns(). */
struct value pb_columns(const struct pb_message *message, struct arena *arena);
