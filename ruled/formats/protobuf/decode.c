#include <math.h>

#include "ruled/formats/protobuf/wire.h"

/* Fields that are not sent count too: an empty message of two bytes may have hundreds. */
enum { MAX_VALUES = 2 * 1000 * 1000 };

struct decoder {
    struct arena *arena;
    enum pb_enums enums;
    struct error *err;
    int64_t values_left;
    int depth;
};

/* One field as it came. */
struct item {
    uint32_t number;
    enum wire wire;
    uint64_t bits;
    struct bytes content;
};

/* What has come for one field of a message. Messages are kept as bytes until the end, since parts merge. */
struct slot {
    struct builder all; /* of a field that repeats, or is a message */
    struct value last;
    const struct pb_field *chosen; /* of the oneof that has this slot's number */
};

static bool malformed(struct decoder *decoder)
{
    return error_set(decoder->err, ERR_INVALID, "the data is cut short, or is not protobuf");
}

static bool count_values(struct decoder *decoder, int64_t count)
{
    decoder->values_left -= count;
    return decoder->values_left >= 0 ||
           error_set(decoder->err, ERR_INVALID, "the message has more than %d values", MAX_VALUES);
}

static bool go_deeper(struct decoder *decoder)
{
    return ++decoder->depth <= PB_MAX_DEPTH ||
           error_set(decoder->err, ERR_INVALID, "messages nest more than %d deep", PB_MAX_DEPTH);
}

static bool take_number(struct bytes *data, enum wire wire, uint64_t *bits)
{
    bool is_fixed = wire == WIRE_32 || wire == WIRE_64;
    size_t size = wire == WIRE_32 ? 4 : wire == WIRE_64 ? 8 : 10;
    *bits = 0;
    for (size_t i = 0; i < MIN(size, data->len); i++) {
        uint64_t byte = (uint8_t)data->data[i];
        *bits |= is_fixed ? byte << 8 * i : (byte & 0x7f) << 7 * i;
        if (is_fixed ? i + 1 == size : byte < 0x80) {
            *data = bytes_skip(*data, i + 1);
            return true;
        }
    }
    return false;
}

static bool take_item(struct decoder *decoder, struct bytes *data, struct item *item);

static bool skip_group(struct decoder *decoder, struct bytes *data, uint32_t number)
{
    struct item inner = {0};
    if (!go_deeper(decoder))
        return false;
    while (inner.wire != WIRE_GROUP_END)
        if (!take_item(decoder, data, &inner))
            return false;
    decoder->depth--;
    return inner.number == number || malformed(decoder);
}

static bool take_item(struct decoder *decoder, struct bytes *data, struct item *item)
{
    uint64_t tag;
    if (!take_number(data, WIRE_VARINT, &tag) || tag < 8 || tag > UINT32_MAX || (tag & 7) > WIRE_32)
        return malformed(decoder);
    *item = (struct item){(uint32_t)(tag >> 3), (enum wire)(tag & 7)};
    if (item->wire == WIRE_GROUP_START || item->wire == WIRE_GROUP_END)
        return item->wire == WIRE_GROUP_END || skip_group(decoder, data, item->number);
    if (!take_number(data, item->wire, &item->bits) || (item->wire == WIRE_SIZED && item->bits > data->len))
        return malformed(decoder);
    item->content = bytes_head(*data, item->wire == WIRE_SIZED ? item->bits : 0);
    *data = bytes_skip(*data, item->content.len);
    return true;
}

/* The shortest decimal that is the same float: 21.3, where a plain widening gives 21.299999237060547. */
static double widened(float single)
{
    double real = single;
    if (!isnormal(single))
        return real;
    int first = 5 - (int)floor(log10(fabs(real)));
    for (int decimals = first; decimals < first + 4; decimals++) {
        double scale = pow(10, abs(decimals));
        double near = decimals < 0 ? round(real / scale) * scale : round(real * scale) / scale;
        if (fabs(near) < 0x1p128 && (float)near == single)
            return near;
    }
    return real;
}

static struct value integer_of(struct pb_layout layout, uint64_t bits)
{
    bits = layout.bits == 32 ? (uint32_t)bits : bits;
    if (layout.sign == ZIGZAG)
        return value_int((int64_t)((bits >> 1) ^ -(bits & 1)));
    if (layout.sign == SIGNED)
        return value_int(layout.bits == 32 ? (int32_t)bits : (int64_t)bits);
    return value_uint(bits);
}

static struct value scalar_of(const struct decoder *decoder, const struct pb_field *field, struct item item)
{
    if (pb_layouts[field->type].wire == WIRE_SIZED)
        return value_string(item.content);
    if (field->type == PB_BOOL)
        return value_bool(item.bits != 0);
    if (field->type == PB_FLOAT || field->type == PB_DOUBLE) {
        double real = field->type == PB_DOUBLE
                          ? (union pb_bits){.large = item.bits}.real
                          : widened((union pb_bits){.small = (uint32_t)item.bits}.single);
        return isfinite(real) ? value_float(real) : NULL_VALUE;
    }
    struct value integer = integer_of(pb_layouts[field->type], item.bits);
    EACH_MEMBER(constant, decoder->enums == PB_ENUM_NAMES ? field->constants : UNDEFINED)
        if (constant->value.integer == integer.integer)
            return value_string(arena_copy(decoder->arena, constant->key));
    return integer;
}

static bool keep(struct decoder *decoder, const struct pb_field *field, struct slot *slot, struct item item)
{
    slot->last = scalar_of(decoder, field, item);
    if (pb_repeats(field) || field->message)
        builder_add(&slot->all, slot->last);
    return count_values(decoder, 1);
}

/* An item of the wrong wire type is skipped, as one of an unknown field is. */
static bool place_item(struct decoder *decoder, const struct pb_field *field, struct slot *slot,
                       struct slot *oneof, struct item item)
{
    enum wire wire = pb_layouts[field->type].wire;
    if (item.wire == wire) {
        if (oneof && oneof->chosen != field) {
            oneof->chosen = field;
            slot->all = builder_array(decoder->arena);
        }
        return keep(decoder, field, slot, item);
    }
    for (struct bytes packed = item.content; pb_repeats(field) && packed.len;)
        if (!(take_number(&packed, wire, &item.bits) || malformed(decoder)) ||
            !keep(decoder, field, slot, item))
            return false;
    return true;
}

static bool decode_message(struct decoder *decoder, const struct pb_message *message, struct bytes data,
                           struct value *out);

static struct bytes joined(struct arena *arena, struct value parts)
{
    if (parts.len == 1)
        return value_bytes(parts.items[0]);
    SCOPED(buffer) whole = {0};
    EACH_ITEM(part, parts)
        buffer_add(&whole, value_bytes(*part));
    return arena_copy(arena, buffer_bytes(&whole));
}

static struct value map_of(struct arena *arena, struct value entries)
{
    struct member *members = arena_alloc(arena, entries.len * sizeof(*members));
    for (uint32_t i = 0; i < entries.len; i++) {
        const struct member *entry = entries.items[i].members;
        struct value key = entry[0].value;
        members[i] = (struct member){key.type == VALUE_STRING ? value_bytes(key) : json_text(arena, key),
                                     entries.items[i].len > 1 ? entry[1].value : NULL_VALUE};
    }
    return value_object_merged(members, entries.len);
}

/* Undefined for a field that is not there. */
static bool finish_field(struct decoder *decoder, const struct pb_field *field, const struct slot *slot,
                         struct value *out)
{
    *out = pb_repeats(field) ? slot->all.value : slot->last;
    if (out->type == VALUE_UNDEFINED) {
        *out = field->label == PB_IMPLICIT ? scalar_of(decoder, field, (struct item){0}) : UNDEFINED;
        return field->label != PB_REQUIRED ||
               error_set(decoder->err, ERR_INVALID, "the required field %.*s is missing", SHOW(field->name));
    }
    if (!field->message)
        return true;
    if (!pb_repeats(field))
        return decode_message(decoder, field->message, joined(decoder->arena, slot->all.value), out);
    EACH_ITEM(item, *out)
        if (!decode_message(decoder, field->message, value_bytes(*item), (struct value *)item))
            return false;
    *out = pb_is_map(field) ? map_of(decoder->arena, *out) : *out;
    return true;
}

static int by_number(const void *number, const void *field)
{
    return (int)*(const uint32_t *)number - (int)((const struct pb_field *)field)->number;
}

static bool fill_slots(struct decoder *decoder, const struct pb_message *message, struct bytes data,
                       struct slot *slots)
{
    for (struct item item = {0}; data.len;) {
        if (!take_item(decoder, &data, &item) || (item.wire == WIRE_GROUP_END && !malformed(decoder)))
            return false;
        const struct pb_field *field =
            bsearch(&item.number, message->fields, message->count, sizeof(*field), by_number);
        if (field && !place_item(decoder, field, &slots[field - message->fields],
                                 field->oneof ? &slots[field->oneof - 1] : NULL, item))
            return false;
    }
    return true;
}

static bool decode_message(struct decoder *decoder, const struct pb_message *message, struct bytes data,
                           struct value *out)
{
    if (!go_deeper(decoder) || !count_values(decoder, message->count))
        return false;
    struct slot *slots = arena_alloc(decoder->arena, message->count * sizeof(*slots));
    for (uint32_t i = 0; i < message->count; i++)
        slots[i] = (struct slot){.all = builder_array(decoder->arena)};
    if (!fill_slots(decoder, message, data, slots))
        return false;
    struct builder object = builder_object(decoder->arena);
    for (const struct pb_field *field = message->fields; field < message->fields + message->count; field++) {
        struct value value = UNDEFINED;
        bool is_displaced = field->oneof && slots[field->oneof - 1].chosen != field;
        if (!is_displaced && !finish_field(decoder, field, &slots[field - message->fields], &value))
            return false;
        if (value.type != VALUE_UNDEFINED) /* the name is copied, since a row may outlast its schema */
            builder_append(&object, arena_copy(decoder->arena, field->name), value);
    }
    decoder->depth--;
    *out = object.value;
    return true;
}

bool pb_decode(const struct pb_message *message, enum pb_enums enums, struct arena *arena, struct bytes data,
               struct value *out, struct error *err)
{
    return decode_message(&(struct decoder){arena, enums, err, MAX_VALUES}, message, data, out);
}
