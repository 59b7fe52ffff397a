#include "ctl/import/toml.h"

#include <ctype.h>

#include "common/json.h"

static void write_key(struct buffer *out, struct bytes key)
{
    size_t bare = 0;
    while (bare < key.len &&
           (isalnum((unsigned char)key.data[bare]) || key.data[bare] == '_' || key.data[bare] == '-'))
        bare++;
    if (bare && bare == key.len)
        buffer_add(out, key);
    else
        json_write(out, value_string(key), JSON_PLAIN);
}

static void write_value(struct buffer *out, struct value value);

static void write_pair(struct buffer *out, const struct member *member)
{
    write_key(out, member->key);
    buffer_add(out, BYTES(" = "));
    write_value(out, member->value);
}

static void write_value(struct buffer *out, struct value value)
{
    if (value.type != VALUE_ARRAY && value.type != VALUE_OBJECT) {
        json_write(out, value, JSON_PLAIN);
        return;
    }
    buffer_add_char(out, value.type == VALUE_ARRAY ? '[' : '{');
    for (uint32_t i = 0; i < value.len; i++) {
        buffer_add(out, i ? BYTES(", ") : BYTES(""));
        if (value.type == VALUE_ARRAY)
            write_value(out, value.items[i]);
        else
            write_pair(out, &value.members[i]);
    }
    buffer_add_char(out, value.type == VALUE_ARRAY ? ']' : '}');
}

/* `name` is dotted, and empty for the whole file. */
static void write_table(struct buffer *out, struct bytes name, struct value table, const char *margin)
{
    bool has_header = false;
    EACH_MEMBER(member, table) {
        if (member->value.type == VALUE_OBJECT || !value_is_set(member->value))
            continue;
        if (!has_header)
            buffer_printf(out, "%s%s[%.*s]\n", out->len ? "\n" : "", margin, SHOW(name));
        has_header = true;
        buffer_add(out, bytes_of(margin));
        write_pair(out, member);
        buffer_add_char(out, '\n');
    }
    EACH_MEMBER(member, table) {
        if (member->value.type != VALUE_OBJECT)
            continue;
        SCOPED(buffer) inner = {0};
        buffer_printf(&inner, "%.*s%s", SHOW(name), name.len ? "." : "");
        write_key(&inner, member->key);
        write_table(out, buffer_bytes(&inner), member->value, margin);
    }
}

void toml_write(struct buffer *out, struct value tables, const char *margin)
{
    write_table(out, BYTES(""), tables, margin);
}
