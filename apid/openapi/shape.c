#include "apid/openapi/shape.h"

#include "apid/http/members.h"
#include "common/log.h"

struct reader {
    struct arena *arena;
    const char *next;
};

static const struct {
    const char *word, *type, *format;
} plain_types[] = {
    {"any"},
    {"bool", "boolean"},
    {"int", "integer", "int64"},
    {"number", "number"},
    {"object", "object"},
    {"string", "string"},
    {"time", "string", "date-time"},
};

static bool take(struct reader *reader, const char *text)
{
    reader->next += strspn(reader->next, " ");
    bool is_there = strncmp(reader->next, text, strlen(text)) == 0;
    reader->next += is_there ? strlen(text) : 0;
    return is_there;
}

static struct bytes read_word(struct reader *reader)
{
    struct bytes word = {reader->next, strcspn(reader->next, " ?:|'{}[]<>")};
    if (!word.len)
        log_fatal("a shape lacks a word at \"%s\"", reader->next);
    reader->next += word.len;
    return word;
}

static struct value named(struct arena *arena, struct bytes word)
{
    for (size_t i = 0; i < ARRAY_LEN(plain_types); i++)
        if (bytes_is(word, plain_types[i].word))
            return OBJECT(arena, {"type", value_text(plain_types[i].type)},
                          {"format", value_text(plain_types[i].format)});
    return OBJECT(arena, {"$ref", value_text(arena_printf(arena, "#/components/schemas/%.*s", SHOW(word)))});
}

static struct value read_shape(struct reader *reader, struct value underneath);

static struct value without_item(struct arena *arena, struct value names, struct bytes unwanted)
{
    struct builder rest = builder_array(arena);
    EACH_ITEM(name, names)
        if (!bytes_equal(value_bytes(*name), unwanted))
            builder_add(&rest, *name);
    return rest.value;
}

/* A row keeps its description and bounds, except beside a reference, where OpenAPI allows nothing. */
static struct value read_member(struct reader *reader, struct value row)
{
    if (!take(reader, ":"))
        return value_is_set(value_get(row, "type"))
                   ? row
                   : with_members(reader->arena, row, named(reader->arena, BYTES("string")));
    struct value schema = read_shape(reader, row);
    return value_is_set(value_get(schema, "$ref")) ? schema : with_members(reader->arena, row, schema);
}

static struct value read_object(struct reader *reader, struct value underneath)
{
    struct arena *arena = reader->arena;
    struct value properties = value_get(underneath, "properties"),
                 required = value_get(underneath, "required");
    struct value others = value_get(underneath, "additionalProperties");
    struct builder newly_required = builder_array(arena);
    while (!take(reader, "}")) {
        if (take(reader, "*:")) {
            others = read_shape(reader, UNDEFINED);
            continue;
        }
        struct bytes name = arena_copy(arena, read_word(reader));
        required = without_item(arena, required, name);
        if (!take(reader, "?"))
            builder_add(&newly_required, value_string(name));
        properties =
            value_with(arena, properties, name.data, read_member(reader, value_find(properties, name)));
    }
    EACH_ITEM(name, required)
        builder_add(&newly_required, *name);
    return OBJECT(arena, {"type", value_text("object")}, {"properties", properties},
                  {"required", newly_required.value.len ? newly_required.value : UNDEFINED},
                  {"allOf", value_get(underneath, "allOf")}, {"additionalProperties", others});
}

static struct value read_array(struct reader *reader, const char *end)
{
    struct value items = read_shape(reader, UNDEFINED);
    if (!take(reader, end))
        log_fatal("a shape lacks \"%s\" at \"%s\"", end, reader->next);
    return OBJECT(reader->arena, {"type", value_text("array")}, {"items", items});
}

static struct value read_page(struct reader *reader)
{
    struct arena *arena = reader->arena;
    struct value properties = OBJECT(arena, {"data", read_array(reader, ">")});
    return shape_schema(arena, "{data meta:Paging}", OBJECT(arena, {"properties", properties}));
}

static struct value read_choices(struct reader *reader)
{
    struct builder words = builder_array(reader->arena);
    while (!take(reader, "'"))
        builder_add(&words, value_string(read_word(reader)));
    return OBJECT(reader->arena, {"type", value_text("string")}, {"enum", words.value});
}

static struct value read_alternative(struct reader *reader, struct value underneath)
{
    return take(reader, "{")   ? read_object(reader, underneath)
           : take(reader, "[") ? read_array(reader, "]")
           : take(reader, "<") ? read_page(reader)
           : take(reader, "'") ? read_choices(reader)
                               : named(reader->arena, read_word(reader));
}

static struct value read_shape(struct reader *reader, struct value underneath)
{
    struct builder alternatives = builder_array(reader->arena);
    do {
        struct value schema = read_alternative(reader, underneath);
        if (take(reader, "|null"))
            schema = value_with(reader->arena, schema, "nullable", value_bool(true));
        builder_add(&alternatives, schema);
    } while (take(reader, "|"));
    return alternatives.value.len == 1 ? alternatives.value.items[0]
                                       : OBJECT(reader->arena, {"anyOf", alternatives.value});
}

struct value shape_schema(struct arena *arena, const char *shape, struct value underneath)
{
    struct reader reader = {arena, shape};
    struct value schema = read_shape(&reader, underneath);
    if (*reader.next)
        log_fatal("a shape goes on at \"%s\"", reader.next);
    return schema;
}

struct value outline_schema(struct arena *arena, struct outline outline)
{
    struct value table = outline.fields ? fields_schema(arena, outline.fields) : UNDEFINED;
    return outline.shape ? shape_schema(arena, outline.shape, table) : table;
}
