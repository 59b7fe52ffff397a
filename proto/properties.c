#include "proto/properties.h"

#include "common/encode.h"
#include "common/topic.h"
#include "proto/mqtt/property.h"
#include "proto/mqtt/wire.h"

static const enum property_id carried_on[] = {PROPERTY_PAYLOAD_FORMAT, PROPERTY_MESSAGE_EXPIRY,
                                              PROPERTY_CONTENT_TYPE, PROPERTY_RESPONSE_TOPIC,
                                              PROPERTY_CORRELATION_DATA};

/* Of a repeated key, the last value. */
static struct value pairs_as_object(struct arena *arena, struct value pairs)
{
    struct member *members = arena_alloc(arena, pairs.len * sizeof(*members));
    for (uint32_t i = 0; i < pairs.len; i++)
        members[i] = (struct member){value_bytes(value_get(pairs.items[i], "key")),
                                     value_get(pairs.items[i], "value")};
    return value_object_merged(members, pairs.len);
}

struct value properties_to_value(struct arena *arena, struct bytes wire)
{
    struct builder all = builder_object(arena), pairs = builder_array(arena);
    for (struct property property; property_next(&wire, &property);) {
        const struct property_kind *kind = &property_kinds[property.id];
        struct value value =
            kind->form >= FORM_TEXT ? value_string(property.text) : value_int(property.number);
        if (kind->form == FORM_PAIR)
            builder_add(&pairs, OBJECT(arena, {"key", value_string(property.key)}, {"value", value}));
        else
            builder_put(&all, bytes_of(kind->name), value);
    }
    builder_append(&all, BYTES("User-Property"), pairs_as_object(arena, pairs.value));
    if (pairs.value.len)
        builder_append(&all, BYTES("User-Property-Pairs"), pairs.value);
    return all.value;
}

static bool add_number(struct buffer *wire, enum property_id id, struct value value, struct error *err)
{
    const struct property_kind *kind = &property_kinds[id];
    int64_t most = kind->form == FORM_FLAG ? 1 : UINT32_MAX;
    bool readable = value.type != VALUE_STRING || decode_number(value_bytes(value), &value);
    if (!readable || value.type != VALUE_INT || value.integer < 0 || value.integer > most)
        return error_set(err, ERR_INVALID, "%s must be a whole number from 0 to %lld", kind->name,
                         (long long)most);
    property_add_number(wire, id, (uint32_t)value.integer);
    return true;
}

static bool add_text(struct buffer *wire, enum property_id id, struct value value, struct error *err)
{
    const struct property_kind *kind = &property_kinds[id];
    struct bytes text = value_bytes(value);
    if (!text.data || text.len > WIRE_MAX_STRING)
        return error_set(err, ERR_INVALID, "%s must be a string of at most %d bytes", kind->name,
                         WIRE_MAX_STRING);
    if (kind->form == FORM_TEXT && !wire_is_text(text))
        return error_set(err, ERR_INVALID, "%s must be UTF-8 text without NUL", kind->name);
    if (id == PROPERTY_RESPONSE_TOPIC && !topic_check_name(text, err))
        return error_prefix(err, "%s", kind->name);
    property_add_text(wire, id, text);
    return true;
}

bool properties_add(struct buffer *wire, struct bytes name, struct value value, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(carried_on); i++) {
        enum property_id id = carried_on[i];
        struct property earlier;
        if (!bytes_is(name, property_kinds[id].name))
            continue;
        if (property_find(buffer_bytes(wire), id, &earlier))
            return error_set(err, ERR_INVALID, "%.*s is given twice", SHOW(name));
        return (property_kinds[id].form >= FORM_TEXT ? add_text : add_number)(wire, id, value, err);
    }
    return error_set(err, ERR_INVALID,
                     "\"%.*s\" is no property of a publish; use Payload-Format-Indicator, "
                     "Message-Expiry-Interval, Content-Type, Response-Topic or Correlation-Data",
                     SHOW(name));
}

bool properties_add_user(struct buffer *wire, struct bytes key, struct bytes value, struct error *err)
{
    if (!wire_is_text(key) || !wire_is_text(value))
        return error_set(err, ERR_INVALID,
                         "a user property's key and value must each be UTF-8 text without NUL, "
                         "of at most %d bytes",
                         WIRE_MAX_STRING);
    property_add(wire, &(struct property){.id = PROPERTY_USER, .key = key, .text = value});
    return true;
}
