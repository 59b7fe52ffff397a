#include "common/fields.h"
#include "common/json.h"

static const struct {
    const char *type, *format;
    const char *least, *most; /* the keywords for .min and .max, where JSON Schema has them */
    bool quoted;              /* its preset is a string */
} types[] = {
    [FIELD_TEXT] = {"string", NULL, "minLength", "maxLength", .quoted = true},
    [FIELD_BOOL] = {"boolean"},
    [FIELD_INT] = {"integer", NULL, "minimum", "maximum"},
    [FIELD_FLOAT] = {"number", NULL, "minimum", "maximum"},
    [FIELD_DURATION] = {"string", "time-span", .quoted = true},
    [FIELD_SIZE] = {NULL, "byte-size", .quoted = true},
    [FIELD_CHOICE] = {"string", .quoted = true},
    [FIELD_TEXTS] = {"array", NULL, "minItems", "maxItems"},
    [FIELD_TEXT_MAP] = {"object", NULL, "minProperties", "maxProperties"},
    [FIELD_ANY] = {NULL},
    [FIELD_TABLE] = {"object"},
    [FIELD_TABLES] = {"array", NULL, "minItems", "maxItems"},
};

static void put(struct builder *schema, const char *keyword, struct value value)
{
    if (value.type != VALUE_UNDEFINED)
        builder_put(schema, bytes_of(keyword), value);
}

static struct value list_of(struct arena *arena, struct value first, struct value second)
{
    struct builder list = builder_array(arena);
    builder_add(&list, first);
    if (value_is_set(second))
        builder_add(&list, second);
    return list.value;
}

static struct value of_type(struct arena *arena, const char *type)
{
    return OBJECT(arena, {"type", value_text(type)});
}

/* Undefined for a preset that users may not give, since it only stands for "not given". */
static struct value default_of(struct arena *arena, const struct field *field)
{
    struct value preset = value_text(field->preset);
    struct error err;
    if (field->preset && !types[field->type].quoted && !json_parse(arena, value_bytes(preset), &preset, &err))
        return UNDEFINED;
    int64_t amount = preset.type == VALUE_INT ? preset.integer : preset.len;
    bool is_bounded = types[field->type].least && preset.type != VALUE_FLOAT;
    return is_bounded && (amount < field->min || (field->max && amount > field->max)) ? UNDEFINED : preset;
}

static struct value choices_of(struct arena *arena, const struct field *field)
{
    struct builder names = builder_array(arena);
    for (const char *const *choice = field->choices; *choice; choice++)
        builder_add(&names, value_text(*choice));
    return names.value;
}

static void put_contents(struct builder *schema, const struct field *field)
{
    struct arena *arena = schema->arena;
    if (field->type == FIELD_SIZE)
        put(schema, "anyOf", list_of(arena, of_type(arena, "string"), of_type(arena, "integer")));
    else if (field->type == FIELD_CHOICE)
        put(schema, "enum", choices_of(arena, field));
    else if (field->type == FIELD_TEXTS)
        put(schema, "items", of_type(arena, "string"));
    else if (field->type == FIELD_TEXT_MAP)
        put(schema, "additionalProperties", of_type(arena, "string"));
    else if (field->type == FIELD_TABLES)
        put(schema, "items", fields_schema(arena, field->fields));
    else if (field->type == FIELD_TABLE)
        EACH_MEMBER(keyword, fields_schema(arena, field->fields))
            builder_put(schema, keyword->key, keyword->value);
}

static struct value schema_of(struct arena *arena, const struct field *field)
{
    struct builder schema = builder_object(arena);
    struct value preset = default_of(arena, field);
    bool is_number = field->type == FIELD_INT || field->type == FIELD_FLOAT;
    put(&schema, "type", value_text(types[field->type].type));
    put(&schema, "format", value_text(field->secret ? "password" : types[field->type].format));
    put(&schema, "description", value_text(field->doc));
    put(&schema, "default", preset);
    put_contents(&schema, field);
    if (types[field->type].least && (field->min || is_number) && field->min != INT64_MIN)
        put(&schema, types[field->type].least, value_int(field->min));
    if (types[field->type].most && field->max)
        put(&schema, types[field->type].most, value_int(field->max));
    if (field->fixed && value_is_set(preset))
        put(&schema, "enum", list_of(arena, preset, UNDEFINED));
    return schema.value;
}

static struct value requiring(struct arena *arena, const char *name)
{
    return OBJECT(arena, {"required", list_of(arena, value_text(name), UNDEFINED)});
}

struct value fields_schema(struct arena *arena, const struct field *fields)
{
    struct builder properties = builder_object(arena);
    struct builder required = builder_array(arena), either_name = builder_array(arena);
    for (const struct field *field = fields; field->name; field++) {
        struct value schema = schema_of(arena, field);
        put(&properties, field->name, schema);
        if (field->alias)
            put(&properties, field->alias, value_with(arena, schema, "x-alias-of", value_text(field->name)));
        if (field->required && field->alias)
            builder_add(&either_name, OBJECT(arena, {"oneOf", list_of(arena, requiring(arena, field->name),
                                                                      requiring(arena, field->alias))}));
        else if (field->required)
            builder_add(&required, value_text(field->name));
    }
    return OBJECT(arena, {"type", value_text("object")}, {"properties", properties.value},
                  {"required", required.value.len ? required.value : UNDEFINED},
                  {"allOf", either_name.value.len ? either_name.value : UNDEFINED},
                  {"additionalProperties", value_bool(false)});
}
