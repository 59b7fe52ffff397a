#include "ruled/formats/protobuf/descriptors.h"

#include "ruled/formats/protobuf/wire.h"

/* As much of descriptor.proto as it takes. */
enum { LABEL_REQUIRED = 2, LABEL_REPEATED };

static const struct pb_message field_options = PB_FIELDS(PB_FIELD(2, "packed", PB_BOOL)),
                               message_options = PB_FIELDS(PB_FIELD(7, "map_entry", PB_BOOL));

static const struct pb_message constant_type =
    PB_FIELDS(PB_FIELD(1, "name", PB_STRING, PB_REQUIRED), PB_FIELD(2, "number", PB_INT32, PB_REQUIRED));

static const struct pb_message enum_type =
    PB_FIELDS(PB_FIELD(1, "name", PB_STRING, PB_REQUIRED),
              PB_FIELD(2, "constants", PB_MESSAGE, PB_REPEATED, &constant_type));

static const struct pb_message field_type = PB_FIELDS(
    PB_FIELD(1, "name", PB_STRING, PB_REQUIRED), PB_FIELD(3, "number", PB_INT32, PB_REQUIRED),
    PB_FIELD(4, "label", PB_INT32, PB_REQUIRED), PB_FIELD(5, "type", PB_UINT32, PB_REQUIRED),
    PB_FIELD(6, "type_name", PB_STRING), PB_FIELD(8, "options", PB_MESSAGE, PB_OPTIONAL, &field_options),
    PB_FIELD(9, "oneof", PB_UINT32));

static const struct pb_message message_type = PB_FIELDS(
    PB_FIELD(1, "name", PB_STRING, PB_REQUIRED), PB_FIELD(2, "fields", PB_MESSAGE, PB_REPEATED, &field_type),
    PB_FIELD(3, "messages", PB_MESSAGE, PB_REPEATED, &message_type),
    PB_FIELD(4, "enums", PB_MESSAGE, PB_REPEATED, &enum_type),
    PB_FIELD(7, "options", PB_MESSAGE, PB_OPTIONAL, &message_options));

static const struct pb_message file_type = PB_FIELDS(
    PB_FIELD(2, "package", PB_STRING), PB_FIELD(4, "messages", PB_MESSAGE, PB_REPEATED, &message_type),
    PB_FIELD(5, "enums", PB_MESSAGE, PB_REPEATED, &enum_type), PB_FIELD(12, "syntax", PB_STRING));

static const struct pb_message set_type =
    PB_FIELDS(PB_FIELD(1, "files", PB_MESSAGE, PB_REPEATED, &file_type));

/* A message or an enum, by its full name. */
struct named_type {
    struct bytes name;
    struct pb_message *message;
    struct value constants;

    struct value description; /* a message's */
    bool is_proto3;
};

static void add_type(struct descriptors *descriptors, struct named_type type)
{
    struct named_type *kept = ARENA_NEW(&descriptors->arena, named_type);
    *kept = type;
    if (!map_find(&descriptors->types, type.name))
        map_add(&descriptors->types, &kept->name);
}

static struct bytes name_within(struct arena *arena, struct bytes scope, struct value description)
{
    struct bytes name = value_bytes(value_get(description, "name"));
    return scope.len ? bytes_of(arena_printf(arena, "%.*s.%.*s", SHOW(scope), SHOW(name))) : name;
}

/* Names the types inside a file or a message. */
static void declare_types(struct descriptors *descriptors, struct value parent, struct bytes scope,
                          bool is_proto3)
{
    struct arena *arena = &descriptors->arena;
    EACH_ITEM(each, value_get(parent, "enums")) {
        struct builder constants = builder_object(arena);
        EACH_ITEM(constant, value_get(*each, "constants"))
            builder_append(&constants, value_bytes(value_get(*constant, "name")),
                           value_get(*constant, "number"));
        add_type(descriptors,
                 (struct named_type){name_within(arena, scope, *each), .constants = constants.value});
    }
    EACH_ITEM(each, value_get(parent, "messages")) {
        struct bytes name = name_within(arena, scope, *each);
        struct pb_message *message = ARENA_NEW(arena, pb_message);
        message->is_map_entry = value_is_true(value_get(value_get(*each, "options"), "map_entry"));
        add_type(descriptors, (struct named_type){name, message, .description = *each, is_proto3});
        declare_types(descriptors, *each, name, is_proto3);
    }
}

static enum pb_label label_of(const struct named_type *owner, const struct pb_field *field,
                              struct value description)
{
    int64_t label = value_get(description, "label").integer;
    struct value packed = value_get(value_get(description, "options"), "packed");
    if (label == LABEL_REPEATED)
        return pb_layouts[field->type].wire != WIRE_SIZED &&
                       (value_is_set(packed) ? packed.boolean : owner->is_proto3)
                   ? PB_PACKED
                   : PB_REPEATED;
    if (label == LABEL_REQUIRED)
        return PB_REQUIRED;
    bool has_zero = owner->is_proto3 || owner->message->is_map_entry;
    return has_zero && !field->oneof && !field->message ? PB_IMPLICIT : PB_OPTIONAL;
}

static bool link_field(const struct descriptors *descriptors, const struct named_type *owner,
                       struct value description, struct pb_field *field, struct error *err)
{
    struct bytes type_name = bytes_skip(value_bytes(value_get(description, "type_name")), 1);
    const struct named_type *type = MAP_GET(&descriptors->types, type_name, named_type, name);
    struct value oneof = value_get(description, "oneof");
    *field = (struct pb_field){
        .number = (uint32_t)value_get(description, "number").integer,
        .name = value_bytes(value_get(description, "name")),
        .type = (enum pb_type)value_get(description, "type").integer,
        .message = type ? type->message : NULL,
        .oneof = value_is_set(oneof) ? (uint32_t)oneof.integer + 1 : 0,
        .constants = type ? type->constants : UNDEFINED,
    };
    if (field->type == PB_GROUP)
        return error_set(err, ERR_INVALID, "%.*s is a group, which Weir does not read; make it a message",
                         SHOW(field->name));
    if (field->type >= PB_TYPES || (field->type == PB_MESSAGE) != (field->message != NULL) ||
        field->oneof > owner->message->count)
        return error_set(err, ERR_INVALID, "the field %.*s is of no known type", SHOW(field->name));
    field->label = label_of(owner, field, description);
    return true;
}

static int by_number(const void *a, const void *b)
{
    return (int)((const struct pb_field *)a)->number - (int)((const struct pb_field *)b)->number;
}

static bool link_message(struct descriptors *descriptors, const struct named_type *type, struct error *err)
{
    struct value descriptions = value_get(type->description, "fields");
    struct pb_field *fields = arena_alloc(&descriptors->arena, descriptions.len * sizeof(*fields));
    type->message->fields = fields;
    type->message->count = descriptions.len;
    for (uint32_t i = 0; i < descriptions.len; i++)
        if (!link_field(descriptors, type, descriptions.items[i], &fields[i], err))
            return error_prefix(err, "%.*s", SHOW(type->name));
    qsort(fields, descriptions.len, sizeof(*fields), by_number);
    return true;
}

bool descriptors_load(struct descriptors *descriptors, struct bytes set, struct error *err)
{
    struct value decoded;
    if (!pb_decode(&set_type, PB_ENUM_NUMBERS, &descriptors->arena, arena_copy(&descriptors->arena, set),
                   &decoded, err))
        return false;
    EACH_ITEM(file, value_get(decoded, "files")) {
        descriptors->package = value_bytes(value_get(*file, "package"));
        declare_types(descriptors, *file, descriptors->package,
                      bytes_is(value_bytes(value_get(*file, "syntax")), "proto3"));
    }
    MAP_EACH(type, &descriptors->types, named_type, name)
        if (type->message && !link_message(descriptors, type, err))
            return false;
    return true;
}

void descriptors_release(struct descriptors *descriptors)
{
    map_release(&descriptors->types);
    arena_release(&descriptors->arena);
}

const struct pb_message *descriptors_find(const struct descriptors *descriptors, struct bytes name)
{
    SCOPED(buffer) in_package = {0};
    buffer_add(&in_package, descriptors->package);
    buffer_add_char(&in_package, '.');
    buffer_add(&in_package, name);
    struct bytes *found =
        map_find(&descriptors->types, buffer_bytes(&in_package)) ?: map_find(&descriptors->types, name);
    const struct named_type *type = MAP_ITEM(found, named_type, name);
    return type ? type->message : NULL;
}

struct value pb_columns(const struct pb_message *message, struct arena *arena)
{
    static const char *const names[PB_TYPES] = {
        [PB_DOUBLE] = "FLOAT",  [PB_FLOAT] = "FLOAT", [PB_BOOL] = "BOOLEAN",
        [PB_STRING] = "STRING", [PB_BYTES] = "BYTEA", [PB_MESSAGE] = "STRUCT",
    };
    struct builder columns = builder_object(arena);
    for (const struct pb_field *field = message->fields; field < message->fields + message->count; field++) {
        const char *type = names[field->type] ?: "BIGINT";
        builder_append(&columns, arena_copy(arena, field->name),
                       value_text(pb_repeats(field) && !pb_is_map(field)
                                      ? arena_printf(arena, "ARRAY(%s)", type)
                                      : type));
    }
    return columns.value;
}
