#include <ctype.h>
#include <gmp.h>

#include "common/encode.h"
#include "ruled/sql/functions/catalog.h"

static struct value sql_base64_encode(const struct call *call)
{
    struct buffer *text = text_begin();
    encode_base64(text, string_arg(call, 0));
    size_t kept = 0;
    bool for_urls = false, padded = true;
    for (int i = 1; i < call->count && is_given(call, i); i++) {
        if (choice_arg(call, i, "urlsafe|no_padding") == 0)
            for_urls = true;
        else
            padded = false;
    }
    for (; kept < text->len && (padded || text->data[kept] != '='); kept++)
        if (for_urls && (text->data[kept] == '+' || text->data[kept] == '/'))
            text->data[kept] = text->data[kept] == '+' ? '-' : '_';
    text->len = kept;
    return text_end(call->run, text);
}

static struct value sql_base64_decode(const struct call *call)
{
    for (int i = 1; i < call->count; i++)
        choice_arg(call, i, "urlsafe|no_padding");
    struct buffer *text = text_begin();
    return decode_base64(text, string_arg(call, 0)) ? text_end(call->run, text)
                                                    : fail(call->run, "the text is not base64");
}

static struct value sql_base62_encode(const struct call *call)
{
    enum { WORK_PER_BYTE = 256 };
    struct bytes rest = string_arg(call, 0);
    if (!spend(call->run, rest.len * WORK_PER_BYTE))
        return UNDEFINED;
    struct buffer *text = text_begin();
    for (; rest.len && rest.data[0] == '\0'; rest = bytes_skip(rest, 1))
        buffer_add_char(text, '0');
    if (rest.len) {
        mpz_t number;
        mpz_init(number);
        mpz_import(number, rest.len, 1, 1, 0, 0, rest.data);
        text->len += strlen(mpz_get_str(buffer_room(text, mpz_sizeinbase(number, 62) + 2), 62, number));
        mpz_clear(number);
    }
    return text_end(call->run, text);
}

static struct value sql_is_utf8(const struct call *call)
{
    return value_bool(bytes_are_utf8(string_arg(call, 0)));
}

static struct value sql_json_encode(const struct call *call)
{
    struct buffer *text = text_begin();
    json_write(text, admit(call->run, call->args[0]), call->run->dialect->json_style);
    return text_end(call->run, text);
}

static struct value sql_json_decode(const struct call *call)
{
    struct value value = decode_json(call->run, string_arg(call, 0));
    return value.type == VALUE_UNDEFINED ? fail(call->run, "the text is not JSON") : value;
}

static struct value sql_bin2hexstr(const struct call *call)
{
    struct buffer *text = text_begin();
    buffer_add(text, call->count > 1 ? string_arg(call, 1) : bytes_of(call->function->detail));
    size_t start = text->len;
    encode_hex(text, string_arg(call, 0));
    for (size_t i = start; i < text->len; i++)
        text->data[i] = (char)toupper((unsigned char)text->data[i]);
    return text_end(call->run, text);
}

static struct value sql_hexstr2bin(const struct call *call)
{
    struct bytes hex = string_arg(call, 0), prefix = string_arg(call, 1);
    if (!bytes_start(hex, prefix))
        return fail(call->run, "the text does not start with '%.*s'", SHOW(bytes_head(prefix, 40)));
    hex = bytes_skip(hex, prefix.len);
    struct buffer *text = text_begin();
    size_t odd = hex.len % 2;
    if ((odd && !decode_hex(text, (struct bytes){(char[]){'0', hex.data[0]}, 2})) ||
        !decode_hex(text, bytes_skip(hex, odd)))
        return fail(call->run, "the text is not hex digits");
    return text_end(call->run, text);
}

/* The second argument names the encoding, of which there is one. */
static struct value sql_encode(const struct call *call)
{
    choice_arg(call, 1, "base64");
    return sql_base64_encode(&(struct call){call->run, call->function, call->args, .count = 1});
}

static struct value sql_decode(const struct call *call)
{
    choice_arg(call, 1, "base64");
    return sql_base64_decode(&(struct call){call->run, call->function, call->args, .count = 1});
}

static struct value with_keys_sorted(struct run *run, struct value value)
{
    if (value.type < VALUE_ARRAY)
        return value;
    struct builder copy = value.type == VALUE_ARRAY ? builder_array(run->arena) : builder_object(run->arena);
    EACH_ITEM(item, value)
        builder_add(&copy, with_keys_sorted(run, *item));
    EACH_MEMBER(member, value.type == VALUE_OBJECT ? sorted_by_key(run, value) : UNDEFINED)
        builder_append(&copy, member->key, with_keys_sorted(run, member->value));
    return copy.value;
}

static struct value sql_to_json(const struct call *call)
{
    struct value sorted = with_keys_sorted(call->run, admit(call->run, call->args[0]));
    return sql_json_encode(&(struct call){call->run, call->function, &sorted, .count = 1});
}

static const struct function functions[] = {
    {"base64_encode", "string bytes, string option?, string option?", sql_base64_encode,
     "The bytes in base64. The options are `urlsafe` and `no_padding`.", "base64_encode('ping!')",
     "\"cGluZyE=\""},
    {"base64_decode", "string text, string option?, string option?", sql_base64_decode,
     "The bytes of base64 in either alphabet, padded or not, with or without those options.",
     "base64_decode('cG9uZw==')", "\"pong\""},
    {"base62_encode", "string bytes", sql_base62_encode,
     "The bytes as one big-endian number in the digits 0-9, A-Z and a-z, with a 0 for each leading NUL.",
     "base62_encode('hello')", "\"7tQLFHz\""},
    {"is_utf8", "string bytes", sql_is_utf8, "Whether the bytes are valid UTF-8.",
     "is_utf8(hexstr2bin('ff'))", "false"},
    {"json_encode", "any value", sql_json_encode, "The value as compact JSON text.", "json_encode([1, true])",
     "\"[1,true]\""},
    {"json_decode", "string text", sql_json_decode, "The value that JSON text holds.",
     "json_decode('[1, 2]')", "[1,2]"},
    {"bin2hexstr", "string bytes, string prefix?", sql_bin2hexstr, "The bytes in upper-case hex.",
     "bin2hexstr('Jz')", "\"4A7A\""},
    {"sqlserver_bin2hexstr", "string bytes", sql_bin2hexstr, "The same, after `0x`.",
     "sqlserver_bin2hexstr('A')", "\"0x41\"", .detail = "0x"},
    {"hexstr2bin", "string text, string prefix?", sql_hexstr2bin,
     "The bytes of hex in either case. An odd count of digits gets a leading 0.",
     "hexstr2bin('0x4f4B', '0x')", "\"OK\""},
    {"encode", "string bytes, string encoding", sql_encode, "The bytes in `base64`, the only encoding.",
     "encode('ab', 'base64')", "\"YWI=\"", STREAM_ROW},
    {"decode", "string text, string encoding", sql_decode, "The reverse.", "decode('YWI=', 'base64')",
     "\"ab\"", STREAM_ROW},
    {"to_json", "any value", sql_to_json, "The value as compact JSON text, with its keys sorted.",
     "to_json(object(['b', 'a'], [1, 2]))", "\"{\\\"a\\\":2,\\\"b\\\":1}\"", STREAM_ROW},
    {"parse_json", "string text", sql_json_decode, "The same as json_decode.", "parse_json('[1]')", "[1]",
     STREAM_ROW},
    {0},
};

const struct function_group encoding_functions = {"Encoding", functions};
