#include "sinkd/mongo/document.h"

enum { MAX_DEPTH = 100, MAX_LEN = 16 * MIB }; /* the server's own */

static bool append(bson_t *parent, struct bytes key, struct value value, int depth, struct error *err);

static bool append_children(bson_t *child, struct value value, int depth, struct error *err)
{
    if (depth > MAX_DEPTH)
        return error_set(err, ERR_INVALID, "the document nests deeper than %d levels", MAX_DEPTH);
    EACH_MEMBER(member, value)
        if (!append(child, member->key, member->value, depth, err))
            return false;
    EACH_ITEM(item, value) {
        char room[16];
        struct bytes key;
        key.len = bson_uint32_to_string((uint32_t)(item - value.items), &key.data, room, sizeof(room));
        if (!append(child, key, *item, depth, err))
            return false;
    }
    return true;
}

static bool append_scalar(bson_t *parent, const char *key, int len, struct value value)
{
    struct bytes text = value_bytes(value);
    switch (value.type) {
    case VALUE_BOOL:
        return bson_append_bool(parent, key, len, value.boolean);
    case VALUE_INT:
        return value.integer == (int32_t)value.integer
                   ? bson_append_int32(parent, key, len, (int32_t)value.integer)
                   : bson_append_int64(parent, key, len, value.integer);
    case VALUE_UINT: /* a decimal whose exponent is zero */
        return bson_append_decimal128(parent, key, len,
                                      &(bson_decimal128_t){.high = 0x3040000000000000, .low = value.large});
    case VALUE_FLOAT:
        return bson_append_double(parent, key, len, value.real);
    case VALUE_STRING:
        return bytes_are_utf8(text) ? bson_append_utf8(parent, key, len, text.data, (int)text.len)
                                    : bson_append_binary(parent, key, len, BSON_SUBTYPE_BINARY,
                                                         (const uint8_t *)text.data, (uint32_t)text.len);
    default:
        return bson_append_null(parent, key, len);
    }
}

static bool fits(bool is_appended, struct error *err)
{
    return is_appended || error_set(err, ERR_INVALID, "the document is over 16MB");
}

static bool append(bson_t *parent, struct bytes key, struct value value, int depth, struct error *err)
{
    if (bytes_contain(key, BYTES("\0")) || !bytes_are_utf8(key))
        return error_set(err, ERR_INVALID, "a field's name holds NUL or is not UTF-8");
    const char *name = key.data ?: "";
    bool is_array = value.type == VALUE_ARRAY;
    if (!is_array && value.type != VALUE_OBJECT)
        return fits(append_scalar(parent, name, (int)key.len, value), err);

    bson_t child;
    if (!(is_array ? bson_append_array_begin : bson_append_document_begin)(parent, name, (int)key.len,
                                                                           &child))
        return fits(false, err);
    bool is_filled = append_children(&child, value, depth + 1, err);
    return (is_array ? bson_append_array_end : bson_append_document_end)(parent, &child) && is_filled;
}

static const char *find_name(struct texts names, struct bytes name)
{
    for (size_t i = 0; i < names.count; i++)
        if (bytes_is(name, names.items[i]))
            return names.items[i];
    return NULL;
}

bool document_fill(bson_t *document, struct value object, const char *id, struct texts date_fields,
                   struct error *err)
{
    if (object.type != VALUE_OBJECT)
        return error_set(err, ERR_INVALID, "a document must be an object, not %s", value_type_name(object));
    if (value_get(object, "_id").type == VALUE_UNDEFINED)
        BSON_APPEND_UTF8(document, "_id", id);
    EACH_MEMBER(member, object) {
        const char *date = value_is_set(member->value) ? find_name(date_fields, member->key) : NULL;
        if (date && member->value.type != VALUE_INT)
            return error_set(err, ERR_INVALID, "%s: expected whole Unix milliseconds, not %s", date,
                             value_type_name(member->value));
        if (date ? !fits(BSON_APPEND_DATE_TIME(document, date, member->value.integer), err)
                 : !append(document, member->key, member->value, 1, err))
            return false;
    }
    return fits(document->len <= MAX_LEN, err);
}
