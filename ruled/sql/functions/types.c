/* Testing a value's type, converting it, and standing in for a missing one. */
#include <math.h>

#include "common/encode.h"
#include "ruled/sql/functions/catalog.h"
#include "ruled/sql/functions/characters.h"
#include "ruled/sql/paths.h"

enum { MAX_DECIMALS = 253 };

static struct value has_type(const struct call *call)
{
    return value_bool(call->function->variant & (1U << call->args[0].type));
}

static struct value sql_is_empty(const struct call *call)
{
    struct value value = call->args[0].len ? path_open(call->run, call->args[0]) : call->args[0];
    return value_bool(value.type >= VALUE_STRING && value.len == 0);
}

#define UNSET (TYPE(UNDEFINED) | TYPE(NULL))
#define INTEGER (TYPE(INT) | TYPE(UINT))

static const struct function tests[] = {
    {"is_null", "any value", has_type, "Whether it is undefined. JSON's null is not.",
     "is_null(payload.gone)", "true", .variant = TYPE(UNDEFINED)},
    {"is_not_null", "any value", has_type, "Whether it is defined.", "is_not_null(payload.temp)", "true",
     .variant = ~TYPE(UNDEFINED)},
    {"is_null_var", "any value", has_type, "Whether it is undefined or null, as IS NULL asks.",
     "is_null_var(json_decode('null'))", "true", .variant = UNSET},
    {"is_not_null_var", "any value", has_type, "Whether it is neither.", "is_not_null_var(0)", "true",
     .variant = ~UNSET},
    {"is_str", "any value", has_type, "Whether it is a string.", "is_str('1')", "true",
     .variant = TYPE(STRING)},
    {"is_bool", "any value", has_type, "Whether it is true or false.", "is_bool(0)", "false",
     .variant = TYPE(BOOL)},
    {"is_int", "any value", has_type, "Whether it is an integer.", "is_int(1.0)", "false",
     .variant = INTEGER},
    {"is_float", "any value", has_type, "Whether it is a float.", "is_float(1.0)", "true",
     .variant = TYPE(FLOAT)},
    {"is_num", "any value", has_type, "Whether it is a number.", "is_num('1')", "false",
     .variant = INTEGER | TYPE(FLOAT)},
    {"is_map", "any value", has_type, "Whether it is an object.", "is_map(map_new())", "true",
     .variant = TYPE(OBJECT)},
    {"is_array", "any value", has_type, "Whether it is an array.", "is_array([])", "true",
     .variant = TYPE(ARRAY)},
    {"is_empty", "string|array|map value", sql_is_empty, "Whether it, or the JSON that it holds, is empty.",
     "is_empty('{}')", "true"},
    {"isnull", "any value", has_type, "The same as is_null_var.", "isnull(null)", "true", STREAM_ROW,
     .variant = UNSET},
    {0},
};

const struct function_group type_functions = {"Type tests", tests};

static struct value sql_str(const struct call *call)
{
    return text_of(call->run, call->args[0]);
}

static void add_utf16_unit(struct buffer *text, int32_t unit)
{
    buffer_add(text, (struct bytes){(char[]){(char)unit, (char)(unit >> 8)}, 2});
}

static struct value sql_str_utf16_le(const struct call *call)
{
    struct bytes rest = value_bytes(sql_str(call));
    if (!bytes_are_utf8(rest))
        return fail(call->run, "the text is not UTF-8");
    struct buffer *text = text_begin();
    while (rest.len) {
        int32_t code = character_code(take_character(&rest));
        if (code > 0xffff)
            add_utf16_unit(text, 0xd800 + ((code - 0x10000) >> 10));
        add_utf16_unit(text, code > 0xffff ? 0xdc00 + (code & 0x3ff) : code);
    }
    return text_end(call->run, text);
}

struct value number_arg(const struct call *call, int index)
{
    struct value value = call->args[index];
    struct bytes text = value_bytes(value);
    if (value.type == VALUE_STRING && !decode_number(bytes_trim(text), &value))
        return fail(call->run, "'%.*s' is not a number", SHOW(bytes_head(text, 40)));
    return value.type == VALUE_BOOL ? value_int(value.boolean) : value;
}

static struct value sql_int(const struct call *call)
{
    struct value number = number_arg(call, 0);
    return number.type == VALUE_FLOAT ? whole_result(call->run, floor(number.real)) : number;
}

static struct value sql_float2str(const struct call *call)
{
    double real = real_of(number_arg(call, 0));
    struct buffer *text = text_begin();
    text_add_decimal(call->run, text, real, (int)int_arg_within(call, 1, 0, MAX_DECIMALS));
    return text_end(call->run, text);
}

static struct value sql_float(const struct call *call)
{
    struct value number = number_arg(call, 0);
    if (is_given(call, 1) && !decode_number(value_bytes(sql_float2str(call)), &number))
        return UNDEFINED;
    return value_float(real_of(number));
}

static struct value sql_bool(const struct call *call)
{
    struct value value = call->args[0];
    if (value.type == VALUE_BOOL)
        return value;
    if (value_is_number(value) && (real_of(value) == 0 || real_of(value) == 1))
        return value_bool(real_of(value) == 1);
    if (value.type == VALUE_STRING)
        return value_bool(choice_arg(call, 0, "false|true"));
    return fail(call->run, "only the numbers 0 and 1 stand for false and true");
}

static struct value first_argument(const struct call *call)
{
    return call->args[0];
}

static const struct function conversions[] = {
    {"str", "any value", sql_str,
     "The value as text: a float with up to 10 decimals, an array or a map as JSON.", "str(2.0 / 3)",
     "\"0.6666666667\""},
    {"str_utf8", "any value", sql_str, "The same as str.", "str_utf8(12)", "\"12\""},
    {"str_utf16_le", "any value", sql_str_utf16_le, "The same text in little-endian UTF-16.",
     "bin2hexstr(str_utf16_le('H😀'))", "\"48003DD800DE\""},
    {"int", "number|string|bool value", sql_int, "The value as an integer, rounded down.", "int('-7.1')",
     "-8"},
    {"float", "number|string value, int decimals?", sql_float, "The value as a float.", "float('2.71828', 2)",
     "2.72"},
    {"float2str", "number value, int decimals", sql_float2str, "The number as text, less its trailing zeros.",
     "float2str(1.5, 4)", "\"1.5\""},
    {"bool", "bool|number|string value", sql_bool, "The boolean for 1, 0, 'true' or 'false'.", "bool(1)",
     "true"},
    {"map", "map value", first_argument, "The map that JSON text holds.", "map('{\"k\": 2}')", "{\"k\":2}"},
    {0},
};

const struct function_group conversion_functions = {"Conversion", conversions};

enum { SKIP_UNDEFINED, SKIP_EMPTY };

static struct value sql_coalesce(const struct call *call)
{
    EACH_ITEM(item, spread_args(call)) {
        bool is_empty = (item->type == VALUE_STRING || item->type == VALUE_ARRAY) && item->len == 0;
        if (item->type != VALUE_UNDEFINED && !(is_empty && call->function->variant == SKIP_EMPTY))
            return *item;
    }
    return UNDEFINED;
}

static struct value first_set(const struct call *call)
{
    for (int i = 0; i < call->count; i++)
        if (value_is_set(call->args[i]))
            return call->args[i];
    return UNDEFINED;
}

static struct value sql_null(const struct call *call)
{
    return UNDEFINED;
}

static struct value sql_eq(const struct call *call)
{
    struct value a = call->args[0], b = call->args[1];
    bool numbers = value_is_number(a) && value_is_number(b);
    return value_bool(numbers ? compare(call->run, EQUAL, a, b) : is_same(call->run, a, b));
}

static const struct function conditionals[] = {
    {"coalesce", "any first, any more...", sql_coalesce,
     "The first argument, or item of a lone array, that is defined. JSON's null is.",
     "coalesce(payload.gone, 0)", "0", .variant = SKIP_UNDEFINED},
    {"coalesce", "any first, any more...", first_set, "The first argument that is not null.",
     "coalesce(null, 0)", "0", STREAM_ROW},
    {"coalesce_ne", "any first, any more...", sql_coalesce, "The same, skipping '' and [] too.",
     "coalesce_ne('', 'x')", "\"x\"", .variant = SKIP_EMPTY},
    {"null", "", sql_null, "Undefined.", "is_null(null())", "true"},
    {"eq", "any a, any b", sql_eq, "Whether they are equal, without reading text as a number.",
     "[eq(1, 1.0), eq(1, '1')]", "[true,false]"},
    {0},
};

const struct function_group conditional_functions = {"Conditional", conditionals};
