/* Values as CQL's types. Nothing is rounded to an integer, wrapped or cut short to make it fit. */
#include <arpa/inet.h>
#include <ctype.h>
#include <math.h>

#include "common/dates.h"
#include "common/encode.h"
#include "common/json.h"
#include "common/template.h"
#include "proto/mqtt/wire.h"
#include "sinkd/framed/cql.h"

enum { MOST_DIGITS = 1000, MOST_BYTES = 64 * MIB, UUID_LEN = 16, DAY_MS = 86400000 };

/* The value, or the number that a string holds. */
static struct value as_number(struct value value)
{
    struct value number;
    return value.type == VALUE_STRING && decode_number(value_bytes(value), &number) ? number : value;
}

static bool as_integer(struct value value, int64_t *out)
{
    value = as_number(value);
    if (value.type == VALUE_FLOAT && fabs(value.real) <= 0x1p53 && value.real == (double)(int64_t)value.real)
        value = value_int((int64_t)value.real);
    *out = value.integer;
    return value.type == VALUE_INT;
}

static bool add_integer(struct buffer *out, struct value value, size_t width)
{
    int64_t number, most = INT64_MAX >> (64 - 8 * width);
    if (!as_integer(value, &number) || number > most || number < -most - 1)
        return false;
    if (width == 8)
        cql_add_long(out, (uint64_t)number);
    else
        wire_add_number(out, (uint32_t)number, width);
    return true;
}

static bool add_real(struct buffer *out, struct value value, size_t width)
{
    value = as_number(value);
    if (!value_is_number(value))
        return false;
    union {
        double real;
        uint64_t bits;
    } wide = {value.type == VALUE_INT    ? (double)value.integer
              : value.type == VALUE_UINT ? (double)value.large
                                         : value.real};
    if (width == 8) {
        cql_add_long(out, wide.bits);
        return true;
    }
    union {
        float real;
        uint32_t bits;
    } narrow = {(float)wide.real};
    wire_add_number(out, narrow.bits, 4);
    return isfinite(narrow.real) || !isfinite(wide.real);
}

/* Decimal digits in two's complement, in as few bytes as hold them. */
static void add_digits(struct buffer *out, struct bytes digits, bool is_negative)
{
    uint8_t bytes[MOST_DIGITS / 2 + 2] = {0}; /* the lowest first */
    size_t len = digits.len / 2 + 2;
    for (size_t i = 0; i < digits.len; i++) {
        int carry = (digits.data[i] - '0') * (is_negative ? -1 : 1);
        for (size_t at = 0; at < len; at++) {
            carry += bytes[at] * 10;
            bytes[at] = (uint8_t)carry;
            carry = (carry - bytes[at]) / 256;
        }
    }
    while (len > 1 && bytes[len - 1] == (bytes[len - 2] & 0x80 ? 0xff : 0))
        len--;
    while (len)
        buffer_add_char(out, (char)bytes[--len]);
}

static size_t take_digits(struct bytes *text, struct buffer *digits)
{
    size_t count = 0;
    while (count < text->len && isdigit((unsigned char)text->data[count]))
        count++;
    buffer_add(digits, bytes_head(*text, count));
    *text = bytes_skip(*text, count);
    return count;
}

static bool take_one_of(struct bytes *text, const char *characters)
{
    bool is_there = text->len && *text->data && strchr(characters, *text->data);
    *text = bytes_skip(*text, is_there);
    return is_there;
}

/* A decimal has a scale of `width` bytes before its digits, and a varint has none. */
static bool add_exact(struct buffer *out, struct value value, size_t width)
{
    SCOPED(buffer) shown = {0}, digits = {0};
    int64_t whole;
    if (!width && value.type == VALUE_FLOAT && as_integer(value, &whole))
        value = value_int(whole);
    if (value.type == VALUE_FLOAT && isfinite(value.real))
        encode_float(&shown, value.real);
    else
        template_show(&shown, value);
    struct bytes text = buffer_bytes(&shown);
    bool is_negative = bytes_start(text, BYTES("-"));
    take_one_of(&text, "+-");
    take_digits(&text, &digits);
    int64_t scale = take_one_of(&text, ".") ? (int64_t)take_digits(&text, &digits) : 0, exponent = 0;
    if (take_one_of(&text, "eE") ? !as_integer(value_string(text), &exponent) : text.len > 0)
        return false;
    if (!digits.len || digits.len > MOST_DIGITS || exponent < -INT16_MAX || exponent > INT16_MAX ||
        (!width && scale != exponent))
        return false;
    wire_add_number(out, (uint32_t)(scale - exponent), width);
    add_digits(out, buffer_bytes(&digits), is_negative);
    return true;
}

static bool add_blob(struct buffer *out, struct value value, size_t width)
{
    (void)width;
    template_show(out, value);
    return true;
}

static bool add_text(struct buffer *out, struct value value, size_t width)
{
    (void)width;
    template_show(out, value);
    return bytes_are_utf8(value_bytes(value));
}

static bool add_ascii(struct buffer *out, struct value value, size_t width)
{
    (void)width;
    size_t at = out->len;
    template_show(out, value);
    while (at < out->len && isascii(out->data[at]))
        at++;
    return at == out->len;
}

static bool add_boolean(struct buffer *out, struct value value, size_t width)
{
    (void)width;
    int64_t number;
    if (value.type == VALUE_BOOL)
        number = value.boolean;
    else if (bytes_is_nocase(value_bytes(value), "true") || bytes_is_nocase(value_bytes(value), "false"))
        number = value.len == strlen("true");
    else if (!as_integer(value, &number))
        return false;
    buffer_add_char(out, (char)number);
    return number == 0 || number == 1;
}

static bool as_milliseconds(struct value value, int64_t *out)
{
    struct instant instant;
    if (as_integer(value, out))
        return true;
    if (value.type != VALUE_STRING || !date_read_usual(value_bytes(value), &(struct zone){0}, &instant))
        return false;
    *out = instant.seconds * 1000 + instant.nanoseconds / 1000000;
    return true;
}

static bool add_timestamp(struct buffer *out, struct value value, size_t width)
{
    int64_t ms;
    return as_milliseconds(value, &ms) && add_integer(out, value_int(ms), width);
}

static bool add_date(struct buffer *out, struct value value, size_t width)
{
    int64_t ms;
    if (!as_milliseconds(value, &ms))
        return false;
    int64_t day = ms / DAY_MS - (ms % DAY_MS < 0) - INT32_MIN;
    wire_add_number(out, (uint32_t)day, width);
    return day >= 0 && day <= UINT32_MAX;
}

static bool add_time(struct buffer *out, struct value value, size_t width)
{
    int64_t ns;
    if (!as_integer(value, &ns)) {
        SCOPED(buffer) text = {0};
        struct instant instant;
        buffer_add(&text, BYTES("1970-01-01T"));
        buffer_add(&text, value_bytes(value));
        if (!value_bytes(value).len || !date_read_usual(buffer_bytes(&text), &(struct zone){0}, &instant))
            return false;
        ns = instant.seconds * NANOSECONDS + instant.nanoseconds;
    }
    return ns >= 0 && ns / 1000000 < DAY_MS && add_integer(out, value_int(ns), width);
}

static bool add_uuid(struct buffer *out, struct value value, size_t width)
{
    size_t start = out->len;
    for (struct bytes rest = value_bytes(value); rest.data;)
        if (!decode_hex(out, bytes_cut(&rest, '-')))
            return false;
    return out->len - start == width;
}

static bool add_timeuuid(struct buffer *out, struct value value, size_t width)
{
    return add_uuid(out, value, width) && (uint8_t)out->data[out->len - width + 6] >> 4 == 1;
}

static bool add_inet(struct buffer *out, struct value value, size_t width)
{
    (void)width;
    SCOPED(buffer) text = {0};
    buffer_add(&text, value_bytes(value));
    bool is_v6 = bytes_contain(buffer_bytes(&text), BYTES(":"));
    char address[16] = {0};
    bool is_valid = strlen(buffer_text(&text)) == text.len &&
                    inet_pton(is_v6 ? AF_INET6 : AF_INET, buffer_text(&text), address) == 1;
    buffer_add(out, (struct bytes){address, is_v6 ? 16 : 4});
    return is_valid;
}

static const struct scalar {
    bool (*add)(struct buffer *out, struct value value, size_t width);
    size_t width;
    const char *wanted;
} scalars[] = {
    [CQL_ASCII] = {add_ascii, 0, "ASCII text"},
    [CQL_BIGINT] = {add_integer, 8, "an integer of 64 bits"},
    [CQL_BLOB] = {add_blob},
    [CQL_BOOLEAN] = {add_boolean, 1, "true or false"},
    [CQL_COUNTER] = {add_integer, 8, "an integer of 64 bits"},
    [CQL_DECIMAL] = {add_exact, 4, "a number of at most 1000 digits"},
    [CQL_DOUBLE] = {add_real, 8, "a number"},
    [CQL_FLOAT] = {add_real, 4, "a number that a float can hold"},
    [CQL_INT] = {add_integer, 4, "an integer of 32 bits"},
    [CQL_TIMESTAMP] = {add_timestamp, 8, "milliseconds since 1970, or a time as in 2027-01-02T15:04:05Z"},
    [CQL_UUID] = {add_uuid, UUID_LEN, "a UUID"},
    [CQL_TEXT] = {add_text, 0, "UTF-8 text"},
    [CQL_VARINT] = {add_exact, 0, "an integer of at most 1000 digits"},
    [CQL_TIMEUUID] = {add_timeuuid, UUID_LEN, "a UUID of version 1"},
    [CQL_INET] = {add_inet, 0, "an IP address"},
    [CQL_DATE] = {add_date, 4, "milliseconds since 1970, or a day as in 2027-01-02"},
    [CQL_TIME] = {add_time, 8, "nanoseconds since midnight, or a time as in 15:04:05.678"},
    [CQL_SMALLINT] = {add_integer, 2, "an integer of 16 bits"},
    [CQL_TINYINT] = {add_integer, 1, "an integer of 8 bits"},
};

static bool add_element(struct buffer *out, const struct cql_type *type, struct value value,
                        struct error *err)
{
    return value_is_set(value) ? cql_add_value(out, type, value, err)
                               : error_set(err, ERR_INVALID, "a collection cannot hold null");
}

static bool add_collection(struct buffer *out, const struct cql_type *type, struct value value,
                           struct error *err)
{
    wire_add_number(out, value.len, 4);
    EACH_ITEM(item, value)
        if (!add_element(out, &type->parts[0], *item, err))
            return false;
    EACH_MEMBER(each, value)
        if (!add_element(out, &type->parts[0], value_string(each->key), err) ||
            !add_element(out, &type->parts[1], each->value, err))
            return false;
    return true;
}

static bool add_parts(struct buffer *out, const struct cql_type *type, struct value value, struct error *err)
{
    size_t used = 0;
    if (type->id == CQL_TUPLE && value.len != type->count)
        return error_set(err, ERR_INVALID, "expected an array of %zu", type->count);
    for (size_t i = 0; i < type->count; i++) {
        struct value part = type->id == CQL_TUPLE ? value.items[i] : value_find(value, type->parts[i].name);
        used += type->id == CQL_TUPLE || part.type != VALUE_UNDEFINED;
        if (!cql_add_value(out, &type->parts[i], part, err))
            return false;
    }
    return used >= value.len || error_set(err, ERR_INVALID, "has a field that its type lacks");
}

static bool add_content(struct buffer *out, const struct cql_type *type, struct value value,
                        struct error *err)
{
    if (type->id < CQL_LIST) {
        const struct scalar *scalar = &scalars[type->id];
        return scalar->add(out, value, scalar->width) ||
               error_set(err, ERR_INVALID, "expected %s", scalar->wanted);
    }
    SCOPED(arena) arena = {0};
    struct value parsed;
    if (value.type == VALUE_STRING && json_parse(&arena, value_bytes(value), &parsed, err))
        value = parsed;
    bool wants_object = type->id == CQL_MAP || type->id == CQL_UDT;
    if (value.type != (wants_object ? VALUE_OBJECT : VALUE_ARRAY))
        return error_set(err, ERR_INVALID, "expected an %s", wants_object ? "object" : "array");
    return type->id < CQL_UDT ? add_collection(out, type, value, err) : add_parts(out, type, value, err);
}

bool cql_add_value(struct buffer *out, const struct cql_type *type, struct value value, struct error *err)
{
    if (out->len > MOST_BYTES)
        return error_set(err, ERR_INVALID, "the row is too large");
    if (!value_is_set(value)) {
        wire_add_number(out, UINT32_MAX, 4);
        return true;
    }
    size_t start = cql_begin(out);
    if (!add_content(out, type, value, err))
        return type->name.len && error_prefix(err, "%.*s", SHOW(bytes_head_of_text(type->name, 128)));
    cql_end(out, start);
    return true;
}
