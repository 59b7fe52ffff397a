/* The formats that go by a registered schema. */
#include "ruled/formats/codec.h"
#include "ruled/formats/definition.h"

static const struct pb_message *message_of(const struct format *format, struct error *err)
{
    struct bytes message = format->schema_id, schema = bytes_cut(&message, '.');
    if (!message.len) {
        error_set(err, ERR_INVALID, "the protobuf format needs a schema id of the form schema.Message");
        return NULL;
    }
    return definition_find_message(schema, message, err);
}

static bool check_protobuf(const struct format *format, struct error *err)
{
    return message_of(format, err);
}

static bool decode_protobuf(const struct format *format, struct arena *arena, struct bytes payload,
                            struct value *out, struct error *err)
{
    const struct pb_message *message = message_of(format, err);
    return message && pb_decode(message, PB_ENUM_NUMBERS, arena, payload, out, err);
}

static bool encode_protobuf(const struct format *format, struct value value, struct buffer *out,
                            struct error *err)
{
    const struct pb_message *message = message_of(format, err);
    return message && codec_sole_row(format, value, &value, err) && pb_encode(message, value, out, err);
}

static struct value protobuf_columns(const struct format *format, struct arena *arena)
{
    struct error ignored;
    const struct pb_message *message = message_of(format, &ignored);
    return message ? pb_columns(message, arena) : UNDEFINED;
}

const struct codec protobuf_codec = {"protobuf", check_protobuf, decode_protobuf, encode_protobuf,
                                     protobuf_columns};

/* What follows a dot is for eKuiper's plugins, and means nothing to a script. */
static const struct definition *script_of(const struct format *format, struct error *err)
{
    struct bytes id = format->schema_id;
    return definition_find(DEFINITION_CUSTOM, bytes_cut(&id, '.'), err);
}

static bool check_custom(const struct format *format, struct error *err)
{
    return script_of(format, err);
}

static bool decode_custom(const struct format *format, struct arena *arena, struct bytes payload,
                          struct value *out, struct error *err)
{
    const struct definition *definition = script_of(format, err);
    struct value argument = value_string(payload);
    struct script_call call = {"decode", value_array(&argument, 1), arena};
    if (!definition || !script_call(definition->script, &call, err))
        return false;
    *out = value_is_set(call.result) ? call.result : value_array(NULL, 0);
    return true;
}

static bool encode_custom(const struct format *format, struct value value, struct buffer *out,
                          struct error *err)
{
    const struct definition *definition = script_of(format, err);
    SCOPED(arena) arena = {0};
    struct script_call call = {"encode", value_array(&value, 1), &arena};
    if (!definition || !script_call(definition->script, &call, err))
        return false;
    buffer_add(out, value_bytes(call.result));
    return call.result.type == VALUE_STRING ||
           error_set(err, ERR_INVALID, "encode must return a string, not %s", value_type_name(call.result));
}

const struct codec custom_codec = {"custom", check_custom, decode_custom, encode_custom};
