/* The stream dialect's conversions between types and number bases. */
#include <ctype.h>
#include <limits.h>
#include <math.h>

#include "common/encode.h"
#include "ruled/sql/functions/calendar.h"
#include "ruled/sql/functions/catalog.h"
#include "ruled/sql/functions/characters.h"

enum { MAX_BASE = 36, MAX_DIGITS = 30 };

#define TARGETS "bigint|float|string|bytea|boolean|datetime"
enum target { TO_BIGINT, TO_FLOAT, TO_STRING, TO_BYTEA, TO_BOOLEAN, TO_DATETIME };

static struct value to_boolean(const struct call *call)
{
    struct bytes text = string_arg(call, 0);
    if (bytes_is_nocase(text, "true") || bytes_is_nocase(text, "false"))
        return value_bool(text.len == 4);
    return value_bool(real_of(number_arg(call, 0)) != 0);
}

static struct value sql_cast(const struct call *call)
{
    enum target target = choice_arg(call, 1, TARGETS);
    struct value value = call->args[0];
    if (target == TO_STRING || target == TO_BYTEA) {
        struct buffer *text = text_begin();
        text_add_exact(call->run, text, value);
        return text_end(call->run, text);
    }
    if (value.type > VALUE_STRING || (value.type == VALUE_BOOL && target == TO_DATETIME))
        return fail(call->run, "%s cannot become a %.*s", value_type_name(value), SHOW(string_arg(call, 1)));
    if (target == TO_DATETIME)
        return datetime_of(call->run, value);
    if (target == TO_BOOLEAN)
        return to_boolean(call);
    value = number_arg(call, 0);
    if (target == TO_FLOAT)
        return value_float(real_of(value));
    return value.type == VALUE_FLOAT ? whole_result(call->run, trunc(value.real)) : value;
}

static wide read_digits(struct run *run, struct bytes text, int base)
{
    bool is_negative = bytes_start(text, BYTES("-"));
    struct bytes digits = bytes_skip(text, is_negative);
    if (base == 16 && bytes_is_nocase(bytes_head(digits, 2), "0x"))
        digits = bytes_skip(digits, 2);
    wide number = 0;
    bool is_valid = digits.len > 0;
    for (size_t i = 0; is_valid && i < digits.len; i++) {
        int c = (unsigned char)digits.data[i], digit = isdigit(c) ? c - '0' : tolower(c) - 'a' + 10;
        number = number * base + digit;
        is_valid = isalnum(c) && digit < base && number <= UINT64_MAX;
    }
    if (!is_valid)
        fail(run, "'%.*s' is not a 64-bit number in base %d", SHOW(bytes_head(text, 40)), base);
    return is_negative ? -number : number;
}

static struct value write_digits(struct run *run, wide number, const char *prefix, struct bytes alphabet)
{
    char room[CHAR_BIT * sizeof(number)], *end = room + sizeof(room), *at = end;
    for (wide rest = number < 0 ? -number : number; rest || at == end; rest /= alphabet.len)
        *--at = alphabet.data[rest % alphabet.len];
    return value_text(
        arena_printf(run->arena, "%s%s%.*s", number < 0 ? "-" : "", prefix, (int)(end - at), at));
}

static struct value sql_conv(const struct call *call)
{
    wide number = read_digits(call->run, value_bytes(text_of(call->run, call->args[0])),
                              (int)int_arg_within(call, 1, 2, MAX_BASE));
    struct bytes alphabet = BYTES("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    return write_digits(call->run, number, "",
                        bytes_head(alphabet, (size_t)int_arg_within(call, 2, 2, MAX_BASE)));
}

static struct value sql_hex2dec(const struct call *call)
{
    return integer_result(call->run, read_digits(call->run, string_arg(call, 0), 16));
}

static struct value sql_dec2hex(const struct call *call)
{
    return write_digits(call->run, wide_of(call->args[0]), "0x", BYTES("0123456789abcdef"));
}

/* Cutting x * scale would not do: 4.35 * 100 is just below 435. */
static struct value sql_trunc(const struct call *call)
{
    struct value x = call->args[0];
    int64_t decimals = int_arg_within(call, 1, 0, MAX_DIGITS);
    double scale = pow(10, (double)decimals);
    if (x.type != VALUE_FLOAT || fabs(x.real * scale) >= 0x1p52)
        return x;
    double nearest = round(x.real * scale);
    bool went_outward = fabs(nearest / scale) > fabs(x.real);
    return value_float((nearest - (went_outward ? copysign(1, x.real) : 0)) / scale + 0.0);
}

static struct value sql_chr(const struct call *call)
{
    int64_t code = int_arg_within(call, 0, 0, INT32_MAX);
    if (!utf8proc_codepoint_valid((int32_t)code))
        return fail(call->run, "no character has the number %d", (int)code);
    struct buffer *text = text_begin();
    add_character(text, (int32_t)code);
    return text_end(call->run, text);
}

/* What groups the thousands and what starts the decimals. The first row to name the locale counts. */
static const struct notation {
    const char *locales, *thousands, *point;
} notations[] = {
    {"de_CH", "’", "."},
    {"en|zh|ja|ko|th|he|es_MX", ",", "."},
    {"de|es|it|nl|pt|da|el|id|tr|ro|vi", ".", ","},
    {"fr|ru|pl|cs|sk|sv|fi|nb|uk|hu|bg", "\u00a0", ","},
};

static struct notation notation_arg(const struct call *call, int index)
{
    if (!is_given(call, index))
        return (struct notation){.thousands = "", .point = "."};
    struct bytes locale = string_arg(call, index), region = locale, language = bytes_cut(&region, '_');
    for (size_t i = 0; i < ARRAY_LEN(notations); i++)
        for (struct bytes rest = bytes_of(notations[i].locales); rest.data;) {
            struct bytes name = bytes_cut(&rest, '|');
            if (bytes_equal(name, locale) || bytes_equal(name, language))
                return notations[i];
        }
    fail(call->run, "the locale '%.*s' is not known; name one like en_US or de_DE",
         SHOW(bytes_head(locale, 40)));
    return notations[0];
}

static struct value sql_format(const struct call *call)
{
    struct value x = call->args[0];
    struct notation notation = notation_arg(call, 2);
    long double number = is_integer(x) ? (long double)wide_of(x) : x.real;
    struct bytes fraction = bytes_of(
        arena_printf(call->run->arena, "%.*Lf", (int)int_arg_within(call, 1, 0, MAX_DIGITS), number));
    spend(call->run, WORK_PER_FLOAT);
    struct bytes whole = bytes_cut(&fraction, '.');
    struct buffer *text = text_begin();
    for (size_t i = 0; i < whole.len; i++) {
        if (i && whole.data[i - 1] != '-' && (whole.len - i) % 3 == 0)
            buffer_add(text, bytes_of(notation.thousands));
        buffer_add_char(text, whole.data[i]);
    }
    buffer_add(text, bytes_of(fraction.len ? notation.point : ""));
    buffer_add(text, fraction);
    return text_end(call->run, text);
}

static const struct function functions[] = {
    {"cast", "bool|number|string|array|map value, name type", sql_cast,
     "The value as a `bigint` (cut toward zero), `float`, `string`, `bytea`, `boolean` or `datetime` "
     "(RFC 3339 text).",
     "[cast(-7.9, 'bigint'), cast(0, 'datetime')]", "[-7,\"1970-01-01T00:00:00Z\"]", STREAM_ROW,
     .is_whole = true},
    {"conv", "string|int digits, int from, int to", sql_conv, "Digits of one base, up to 36, in another.",
     "conv('255', 10, 16)", "\"FF\"", STREAM_ROW},
    {"hex2dec", "string digits", sql_hex2dec, "The integer of hex digits, with or without `0x`.",
     "hex2dec('0x1F')", "31", STREAM_ROW, .is_whole = true},
    {"dec2hex", "int number", sql_dec2hex, "The reverse.", "dec2hex(255)", "\"0xff\"", STREAM_ROW},
    {"trunc", "number x, int decimals", sql_trunc, "x cut after that many decimals.",
     "[trunc(2.789, 1), trunc(4.35, 2)]", "[2.7,4.35]", STREAM_ROW},
    {"chr", "int code", sql_chr, "The Unicode character with that number.", "chr(176)", "\"°\"", STREAM_ROW},
    {"format", "number x, int decimals, string locale?", sql_format,
     "x as text with that many decimals. With a locale, thousands are grouped.",
     "format(1234.567, 2, 'de_DE')", "\"1.234,57\"", STREAM_ROW},
    {0},
};

const struct function_group cast_functions = {"Casts and number bases", functions};
