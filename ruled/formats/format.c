#include "ruled/formats/codec.h"

static bool decode_json(const struct format *format, struct arena *arena, struct bytes payload,
                        struct value *out, struct error *err)
{
    return json_parse(arena, payload, out, err);
}

static bool encode_json(const struct format *format, struct value value, struct buffer *out,
                        struct error *err)
{
    json_write(out, value, JSON_WHOLE_FLOATS_BARE);
    return true;
}

static struct bytes binary_column(const struct format *format)
{
    return format->fields.len == 1 ? value_bytes(format->fields.items[0]) : BYTES("self");
}

static bool decode_binary(const struct format *format, struct arena *arena, struct bytes payload,
                          struct value *out, struct error *err)
{
    struct member *column = ARENA_NEW(arena, member);
    *column = (struct member){binary_column(format), value_string(payload)};
    *out = value_object(column, 1);
    return true;
}

static bool encode_binary(const struct format *format, struct value value, struct buffer *out,
                          struct error *err)
{
    if (!codec_sole_row(format, value, &value, err))
        return false;
    struct bytes column = binary_column(format);
    struct value content = value_find(value, column);
    if (content.type != VALUE_STRING)
        return error_set(err, ERR_INVALID, "the binary format needs bytes in the column %.*s, but that is %s",
                         SHOW(column), value_type_name(content));
    buffer_add(out, value_bytes(content));
    return true;
}

static const struct codec json_codec = {.name = "json", .decode = decode_json, .encode = encode_json};
static const struct codec binary_codec = {.name = "binary", .decode = decode_binary, .encode = encode_binary};

static const struct codec *const codecs[] = {&json_codec,     &delimited_codec, &binary_codec,
                                             &protobuf_codec, &custom_codec,    NULL};

bool codec_sole_row(const struct format *format, struct value value, struct value *row, struct error *err)
{
    if (value.type == VALUE_ARRAY && value.len != 1)
        return error_set(err, ERR_INVALID, "a %s payload holds one row, but there are %u; set sendSingle",
                         format->codec->name, value.len);
    *row = value.type == VALUE_ARRAY ? value.items[0] : value;
    return true;
}

static struct bytes given_or(const char *text, const char *preset)
{
    return bytes_of(text && *text ? text : preset);
}

const struct format *format_open(struct arena *arena, const struct format_settings *settings,
                                 struct error *err)
{
    struct bytes name = given_or(settings->name, "json");
    const struct codec *const *codec = codecs;
    while (*codec && !bytes_is_nocase(name, (*codec)->name))
        codec++;
    if (!*codec) {
        error_set(err, ERR_INVALID,
                  "there is no format %.*s; use json, delimited, binary, protobuf or custom",
                  SHOW(bytes_head_of_text(name, 60)));
        return NULL;
    }
    struct format *format = ARENA_NEW(arena, format);
    *format = (struct format){
        .codec = *codec,
        .schema_id = arena_copy(arena, given_or(settings->schema_id, "")),
        .delimiter = arena_copy(arena, given_or(settings->delimiter, ",")),
        .has_header = settings->has_header,
        .fields =
            settings->fields.type == VALUE_ARRAY ? value_copy(arena, settings->fields) : value_array(NULL, 0),
    };
    return format_check(format, err) ? format : NULL;
}

bool format_check(const struct format *format, struct error *err)
{
    return !format->codec->check || format->codec->check(format, err);
}

bool format_decode(const struct format *format, struct arena *arena, struct bytes payload, struct value *rows,
                   struct error *err)
{
    struct value *decoded = ARENA_NEW(arena, value);
    if (!format->codec->decode(format, arena, payload, decoded, err))
        return false;
    *rows = decoded->type == VALUE_ARRAY ? *decoded : value_array(decoded, 1);
    EACH_ITEM(row, *rows)
        if (row->type != VALUE_OBJECT)
            return error_set(err, ERR_INVALID, "a payload must give an object or an array of objects, not %s",
                             value_type_name(*row));
    return true;
}

bool format_encode(const struct format *format, struct value value, struct buffer *out, struct error *err)
{
    size_t start = out->len;
    if (format->codec->encode(format, value, out, err))
        return true;
    out->len = start;
    return false;
}

struct value format_columns(const struct format *format, struct arena *arena)
{
    return format->codec->columns ? format->codec->columns(format, arena) : UNDEFINED;
}
