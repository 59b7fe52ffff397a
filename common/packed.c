#include "common/packed.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are stored as they lie in memory");

/* Rows and replies wrap users' values in a few levels of their own. */
enum { MAX_DEPTH = 2 * VALUE_MAX_DEPTH };

/* What follows the type, up to any elements. */
static struct bytes head_of(const struct value *value)
{
    if (value->type >= VALUE_STRING)
        return (struct bytes){(const char *)&value->len, sizeof(value->len)};
    size_t size = value_is_number(*value) ? sizeof(value->integer) : value->type == VALUE_BOOL;
    return (struct bytes){(const char *)&value->integer, size};
}

void value_pack(struct buffer *out, struct value value)
{
    buffer_add_char(out, (char)value.type);
    buffer_add(out, head_of(&value));
    buffer_add(out, value_bytes(value));
    EACH_ITEM(item, value)
        value_pack(out, *item);
    EACH_MEMBER(member, value) {
        value_pack(out, value_string(member->key));
        value_pack(out, member->value);
    }
}

static bool unpack_head(struct bytes *in, struct value *out)
{
    if (in->len == 0 || (uint8_t)in->data[0] > VALUE_OBJECT)
        return false;
    *out = (struct value){.type = (uint8_t)in->data[0], .integer = 0};
    struct bytes head = head_of(out);
    if (in->len <= head.len)
        return false;
    memcpy((char *)head.data, in->data + 1, head.len);
    *in = bytes_skip(*in, 1 + head.len);
    return out->len <= in->len && (out->type != VALUE_BOOL || out->large <= 1);
}

static bool unpack(struct arena *arena, struct bytes *in, struct value *out, int depth)
{
    if (depth > MAX_DEPTH || !unpack_head(in, out))
        return false;
    if (out->type == VALUE_STRING) {
        out->chars = in->data;
        *in = bytes_skip(*in, out->len);
    } else if (out->type == VALUE_ARRAY) {
        struct value *items = arena_alloc(arena, out->len * sizeof(*items));
        out->items = items;
        for (uint32_t i = 0; i < out->len; i++)
            if (!unpack(arena, in, &items[i], depth + 1))
                return false;
    } else if (out->type == VALUE_OBJECT) {
        struct member *members = arena_alloc(arena, out->len * sizeof(*members));
        out->members = members;
        for (uint32_t i = 0; i < out->len; i++) {
            struct value key;
            if (!unpack(arena, in, &key, depth + 1) || key.type != VALUE_STRING ||
                !unpack(arena, in, &members[i].value, depth + 1))
                return false;
            members[i].key = value_bytes(key);
        }
    }
    return true;
}

bool value_unpack(struct arena *arena, struct bytes packed, struct value *out)
{
    return unpack(arena, &packed, out, 0) && packed.len == 0;
}
