#include <math.h>

#include "ruled/sql/functions/catalog.h"

static struct value combine(const struct call *call)
{
    wide a = wide_of(call->args[0]), b = wide_of(call->args[1]);
    int op = call->function->variant;
    return integer_result(call->run, op == '&' ? a & b : op == '|' ? a | b : a ^ b);
}

static struct value sql_bitnot(const struct call *call)
{
    return integer_result(call->run, ~wide_of(call->args[0]));
}

enum direction { LEFTWARD = 1, RIGHTWARD = -1 };

/* A negative count shifts the other way. */
static struct value shift(const struct call *call)
{
    wide x = wide_of(call->args[0]), left = wide_of(call->args[1]) * call->function->variant;
    if (left <= 0)
        return integer_result(call->run, x >> MIN(-left, 64));
    struct value half =
        calculate(call->run, MULTIPLY, call->args[0], value_uint((uint64_t)1 << (MIN(left, 64) - 1)));
    return calculate(call->run, MULTIPLY, half, value_int(2));
}

static struct value size_in(const struct call *call)
{
    return value_int((int64_t)call->args[0].len * call->function->variant);
}

struct bit_field {
    const uint8_t *data;
    int64_t start, len; /* in bits, from 0 */
};

/* Up to 64 bits of the field, the first being the highest. */
static uint64_t bits_at(struct bit_field field, int64_t offset, int64_t count)
{
    uint64_t bits = 0;
    for (int64_t at = field.start + offset; at < field.start + MIN(offset + count, field.len); at++)
        bits = bits << 1 | (field.data[at / 8] >> (7 - at % 8) & 1);
    return bits;
}

static uint64_t field_bits(struct bit_field field, bool little_endian)
{
    if (!little_endian)
        return bits_at(field, 0, field.len);
    uint64_t bits = 0;
    for (int64_t offset = 0; offset < field.len; offset += 8)
        bits |= bits_at(field, offset, 8) << offset;
    return bits;
}

static struct value field_bytes(struct run *run, struct bit_field field)
{
    if (field.len % 8)
        return fail(run, "the type bits needs a whole number of bytes");
    struct buffer *text = text_begin();
    for (int64_t offset = 0; offset < field.len; offset += 8)
        buffer_add_char(text, (char)bits_at(field, offset, 8));
    return text_end(run, text);
}

/* IEEE 754 in 16, 32 or 64 bits. */
static struct value float_from(struct run *run, uint64_t bits, int len)
{
    if (len != 16 && len != 32 && len != 64)
        return fail(run, "a float has 16, 32 or 64 bits, not %d", len);
    int fraction_len = len == 16 ? 10 : len == 32 ? 23 : 52, highest = (1 << (len - 1 - fraction_len)) - 1;
    int exponent = (int)(bits >> fraction_len) & highest;
    uint64_t one = (uint64_t)1 << fraction_len, digits = (bits & (one - 1)) + (exponent ? one : 0);
    double size =
        exponent == highest ? NAN : ldexp((double)digits, MAX(exponent, 1) - highest / 2 - fraction_len);
    return float_result(run, bits >> (len - 1) ? -size : size);
}

static struct value sql_subbits(const struct call *call)
{
    enum { INTEGER, FLOAT, BITS } type = choice_arg(call, 3, "integer|float|bits");
    bool is_signed = choice_arg(call, 4, "unsigned|signed"),
         little_endian = choice_arg(call, 5, "big|little");
    int64_t size = (int64_t)call->args[0].len * 8, start = is_given(call, 1) ? int_arg(call, 1) : 1;
    int64_t len = int_arg_within(call, 2, 0, INT64_MAX);
    if (start < 1 || start > size)
        return UNDEFINED;
    struct bit_field field = {(const uint8_t *)call->args[0].chars, start - 1, MIN(len, size - start + 1)};
    if (type == BITS)
        return field_bytes(call->run, field);
    if (field.len > 64)
        return fail(call->run, "a number has up to 64 bits");
    uint64_t bits = field_bits(field, little_endian);
    if (type == FLOAT)
        return float_from(call->run, bits, (int)field.len);
    bool is_negative = is_signed && field.len && bits >> (field.len - 1);
    return integer_result(call->run, bits - ((wide)is_negative << field.len));
}

static const struct function functions[] = {
    {"bitand", "int a, int b", combine, "The bits that both have.", "bitand(12, 10)", "8", .variant = '&'},
    {"bitor", "int a, int b", combine, "The bits that either has.", "bitor(12, 10)", "14", .variant = '|'},
    {"bitxor", "int a, int b", combine, "The bits that only one has.", "bitxor(12, 10)", "6", .variant = '^'},
    {"bitnot", "int a", sql_bitnot, "Every bit turned over, in two's complement.", "bitnot(12)", "-13"},
    {"bitsl", "int a, int count", shift, "The bits shifted left.", "bitsl(3, 4)", "48", .variant = LEFTWARD},
    {"bitsr", "int a, int count", shift, "The bits shifted right, keeping the sign.", "bitsr(-9, 1)", "-5",
     .variant = RIGHTWARD},
    {"bitsize", "string bytes", size_in, "The number of bits.", "bitsize('ab')", "16", .variant = 8},
    {"bytesize", "string bytes", size_in, "The number of bytes.", "bytesize('naïve')", "6", .variant = 1},
    {"subbits", "string bytes, int start?, int length, string type?, string sign?, string order?",
     sql_subbits,
     "Bits, counted from 1, read as `integer`, `float` or `bits`; `unsigned` or `signed`; `big` or `little`. "
     "The first of each is the default.",
     "subbits(base64_decode('/9NX'), 1, 16, 'integer', 'signed')", "-45"},
    {0},
};

const struct function_group bit_functions = {"Bits", functions};
