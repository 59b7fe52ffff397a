/* Functions that go by what users have registered: schemas, and functions in Lua. */
#include "ruled/formats/definition.h"
#include "ruled/formats/protobuf/sparkplug.h"
#include "ruled/sql/functions/aggregate.h"
#include "ruled/sql/functions/catalog.h"
#include "ruled/sql/paths.h"

enum { WORK_TO_DECODE_A_BYTE = 4 };

static struct value call_script(struct run *run, const struct definition *definition, const char *function,
                                struct value arguments)
{
    struct error why;
    struct script_call call = {function, admit(run, arguments), run->arena};
    if (run->failed)
        return UNDEFINED;
    if (!script_call(definition->script, &call, &why))
        return fail(run, "%s", why.message);
    spend(run, (uint64_t)call.microseconds * WORK_PER_MICROSECOND);
    return admit(run, call.result);
}

static struct value call_user_function(const struct call *call)
{
    struct error why;
    const struct definition *definition =
        definition_find(DEFINITION_FUNCTION, bytes_of(call->function->name), &why);
    return definition ? call_script(call->run, definition, definition->name.data,
                                    value_array(call->args, (size_t)call->count))
                      : fail(call->run, "%s", why.message);
}

const struct function *user_function_find(struct arena *arena, struct bytes name)
{
    struct error ignored;
    const struct definition *definition = definition_find(DEFINITION_FUNCTION, name, &ignored);
    if (!definition)
        return NULL;
    struct function *function = ARENA_NEW(arena, function);
    *function = (struct function){
        .name = arena_copy(arena, definition->name).data,
        .parameters = "any arguments...",
        .evaluate = call_user_function,
        .varies = PER_MESSAGE, /* it may be replaced, so no call is folded into a constant */
        .aggregate = definition->is_aggregate ? &over_collected : NULL,
    };
    return function;
}

/* Only refuses a name that is no schema's. A schema may be replaced, so it is looked up anew for each call.
 */
static void *check_schema(struct bytes name, struct error *err)
{
    static char nothing;
    return definition_find(DEFINITION_CUSTOM, name, err) || definition_find(DEFINITION_PROTOBUF, name, err)
               ? &nothing
               : NULL;
}

static const struct preparer known_schema = {.argument = 0, check_schema};

static struct value call_custom(const struct call *call, const char *function)
{
    struct error why;
    const struct definition *definition = definition_find(DEFINITION_CUSTOM, string_arg(call, 0), &why);
    return definition ? call_script(call->run, definition, function, value_array(&call->args[1], 1))
                      : fail(call->run, "a protobuf schema needs a message's name as the third argument");
}

static struct value sql_schema_decode(const struct call *call)
{
    if (!is_given(call, 2))
        return call_custom(call, "decode");
    struct error why;
    struct value decoded;
    const struct pb_message *message =
        definition_find_message(string_arg(call, 0), string_arg(call, 2), &why);
    spend(call->run, (uint64_t)call->args[1].len * WORK_TO_DECODE_A_BYTE);
    return message && pb_decode(message, PB_ENUM_NAMES, call->run->arena, string_arg(call, 1), &decoded, &why)
               ? admit(call->run, decoded)
               : fail(call->run, "%s", why.message);
}

static struct value sql_schema_encode(const struct call *call)
{
    if (!is_given(call, 2))
        return call_custom(call, "encode");
    struct error why;
    struct value object = admit(call->run, path_open(call->run, call->args[1]));
    const struct pb_message *message =
        definition_find_message(string_arg(call, 0), string_arg(call, 2), &why);
    struct buffer *text = text_begin();
    return message && pb_encode(message, object, text, &why) ? text_end(call->run, text)
                                                             : fail(call->run, "%s", why.message);
}

static struct value sql_sparkplug_decode(const struct call *call)
{
    struct error why;
    struct value decoded, births = value_array(call->args + 1, (size_t)call->count - 1);
    for (int i = 0; i < call->count; i++)
        spend(call->run, (uint64_t)call->args[i].len * WORK_TO_DECODE_A_BYTE);
    return sparkplug_decode(call->run->arena, string_arg(call, 0), births, &decoded, &why)
               ? admit(call->run, decoded)
               : fail(call->run, "%s", why.message);
}

static const struct function functions[] = {
    {"schema_decode", "string schema, string bytes, string message?", sql_schema_decode,
     "A message of a [protobuf schema](formats.md#protobuf) as a map. Without a message's name, what a "
     "[custom schema](lua.md#custom-formats) decodes.",
     "schema_decode('clock', hexstr2bin('0807'), 'Tick')", "{\"n\":7}", .varies = PER_MESSAGE,
     .preparer = &known_schema},
    {"schema_encode", "string schema, any value, string message?", sql_schema_encode, "The reverse.",
     "bin2hexstr(schema_encode('clock', '{\"n\": 7}', 'Tick'))", "\"0807\"", .varies = PER_MESSAGE,
     .preparer = &known_schema},
    {"sparkplug_decode", "string bytes, string|null births...", sql_sparkplug_decode,
     "A [Sparkplug B](formats.md#sparkplug-b) payload as a map. Births give its metrics their names and "
     "types.",
     "sparkplug_decode(hexstr2bin('1205200150F801'))",
     "{\"metrics\":[{\"datatype\":1,\"int_value\":-8,\"value\":-8}]}"},
    {"spb_decode", "string bytes, string|null births...", sql_sparkplug_decode, "The same.",
     "spb_decode(hexstr2bin('1801'))", "{\"metrics\":[],\"seq\":1}"},
    {0},
};

const struct function_group schema_functions = {"Schemas", functions};
