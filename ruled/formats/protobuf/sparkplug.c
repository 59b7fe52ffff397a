#include "ruled/formats/protobuf/sparkplug.h"

#include "common/map.h"
#include "ruled/formats/protobuf/protobuf.h"

enum datatype { INT8 = 1, INT16, INT32, INT64 };

#define CHOICE(number, name, ...) PB_FIELD(number, name "_value", __VA_ARGS__, .oneof = 1)
#define SCALARS(first)                                                                    \
    CHOICE(first, "int", PB_UINT32), CHOICE((first) + 1, "long", PB_UINT64),              \
        CHOICE((first) + 2, "float", PB_FLOAT), CHOICE((first) + 3, "double", PB_DOUBLE), \
        CHOICE((first) + 4, "boolean", PB_BOOL), CHOICE((first) + 5, "string", PB_STRING)

static const struct pb_message metric_type, property_set_type;

static const struct pb_message property_sets_type =
    PB_FIELDS(PB_FIELD(1, "propertyset", PB_MESSAGE, PB_REPEATED, &property_set_type));

static const struct pb_message property_type =
    PB_FIELDS(PB_FIELD(1, "type", PB_UINT32), PB_FIELD(2, "is_null", PB_BOOL), SCALARS(3),
              CHOICE(9, "propertyset", PB_MESSAGE, PB_OPTIONAL, &property_set_type),
              CHOICE(10, "propertysets", PB_MESSAGE, PB_OPTIONAL, &property_sets_type));

static const struct pb_message property_set_type =
    PB_FIELDS(PB_FIELD(1, "keys", PB_STRING, PB_REPEATED),
              PB_FIELD(2, "values", PB_MESSAGE, PB_REPEATED, &property_type));

static const struct pb_message metadata_type =
    PB_FIELDS(PB_FIELD(1, "is_multi_part", PB_BOOL), PB_FIELD(2, "content_type", PB_STRING),
              PB_FIELD(3, "size", PB_UINT64), PB_FIELD(4, "seq", PB_UINT64),
              PB_FIELD(5, "file_name", PB_STRING), PB_FIELD(6, "file_type", PB_STRING),
              PB_FIELD(7, "md5", PB_STRING), PB_FIELD(8, "description", PB_STRING));

static const struct pb_message element_type = PB_FIELDS(SCALARS(1));

static const struct pb_message row_type =
    PB_FIELDS(PB_FIELD(1, "elements", PB_MESSAGE, PB_REPEATED, &element_type));

static const struct pb_message dataset_type = PB_FIELDS(
    PB_FIELD(1, "num_of_columns", PB_UINT64), PB_FIELD(2, "columns", PB_STRING, PB_REPEATED),
    PB_FIELD(3, "types", PB_UINT32, PB_REPEATED), PB_FIELD(4, "rows", PB_MESSAGE, PB_REPEATED, &row_type));

static const struct pb_message parameter_type =
    PB_FIELDS(PB_FIELD(1, "name", PB_STRING), PB_FIELD(2, "type", PB_UINT32), SCALARS(3));

static const struct pb_message template_type = PB_FIELDS(
    PB_FIELD(1, "version", PB_STRING), PB_FIELD(2, "metrics", PB_MESSAGE, PB_REPEATED, &metric_type),
    PB_FIELD(3, "parameters", PB_MESSAGE, PB_REPEATED, &parameter_type),
    PB_FIELD(4, "template_ref", PB_STRING), PB_FIELD(5, "is_definition", PB_BOOL));

static const struct pb_message metric_type = PB_FIELDS(
    PB_FIELD(1, "name", PB_STRING), PB_FIELD(2, "alias", PB_UINT64), PB_FIELD(3, "timestamp", PB_UINT64),
    PB_FIELD(4, "datatype", PB_UINT32), PB_FIELD(5, "is_historical", PB_BOOL),
    PB_FIELD(6, "is_transient", PB_BOOL), PB_FIELD(7, "is_null", PB_BOOL),
    PB_FIELD(8, "metadata", PB_MESSAGE, PB_OPTIONAL, &metadata_type),
    PB_FIELD(9, "properties", PB_MESSAGE, PB_OPTIONAL, &property_set_type), SCALARS(10),
    CHOICE(16, "bytes", PB_BYTES), CHOICE(17, "dataset", PB_MESSAGE, PB_OPTIONAL, &dataset_type),
    CHOICE(18, "template", PB_MESSAGE, PB_OPTIONAL, &template_type));

static const struct pb_message payload_type = PB_FIELDS(
    PB_FIELD(1, "timestamp", PB_UINT64), PB_FIELD(2, "metrics", PB_MESSAGE, PB_REPEATED, &metric_type),
    PB_FIELD(3, "seq", PB_UINT64), PB_FIELD(4, "uuid", PB_STRING), PB_FIELD(5, "body", PB_BYTES));

/* All of a birth that later payloads leave out. */
static const struct pb_message birth_metric_type = PB_FIELDS(
    PB_FIELD(1, "name", PB_STRING), PB_FIELD(2, "alias", PB_UINT64), PB_FIELD(4, "datatype", PB_UINT32));

static const struct pb_message birth_type =
    PB_FIELDS(PB_FIELD(2, "metrics", PB_MESSAGE, PB_REPEATED, &birth_metric_type));

static struct value signed_as(struct value integer, int64_t datatype)
{
    if (datatype < INT8 || datatype > INT64)
        return integer;
    int unused_bits = 64 - (4 << datatype);
    return value_int((int64_t)(integer.large << unused_bits) >> unused_bits);
}

/* In place, since the values were just made. `datatype` serves an object that names none. */
static void restore_signs(struct value value, struct value datatype)
{
    EACH_ITEM(item, value)
        restore_signs(*item, UNDEFINED);
    EACH_MEMBER(member, value) {
        if (bytes_is(member->key, "datatype") || bytes_is(member->key, "type"))
            datatype = member->value;
        else if (bytes_is(member->key, "int_value") || bytes_is(member->key, "long_value"))
            ((struct member *)member)->value =
                signed_as(member->value, value_is_set(datatype) ? datatype.integer : 0);
        else
            restore_signs(member->value, UNDEFINED);
    }
    struct value types = value_get(value, "types");
    EACH_ITEM(row, value_get(value, "rows")) {
        struct value elements = value_get(*row, "elements");
        for (uint32_t i = 0; i < MIN(elements.len, types.len); i++)
            restore_signs(elements.items[i], types.items[i]);
    }
}

struct born {
    struct bytes key;
    struct value metric;
};

static struct bytes key_of(struct arena *arena, struct value metric, const char *member)
{
    struct value value = value_get(metric, member);
    return value_is_set(value) ? json_text(arena, value) : BYTES("");
}

static void remember(struct arena *arena, struct map *known, struct value metric, const char *by)
{
    struct born *born = ARENA_NEW(arena, born);
    *born = (struct born){key_of(arena, metric, by), metric};
    if (born->key.len && !map_find(known, born->key))
        map_add(known, &born->key);
}

static struct value completed(struct arena *arena, const struct map *known, struct value metric)
{
    const char *by = value_is_set(value_get(metric, "alias")) ? "alias" : "name";
    const struct born *born = known->count ? MAP_GET(known, key_of(arena, metric, by), born, key) : NULL;
    struct builder whole = builder_object(arena);
    EACH_MEMBER(member, born ? born->metric : UNDEFINED)
        builder_append(&whole, member->key, member->value);
    EACH_MEMBER(member, metric)
        builder_put(&whole, member->key, member->value);
    restore_signs(whole.value, UNDEFINED);
    const struct member *last = whole.value.len ? &whole.value.members[whole.value.len - 1] : NULL;
    if (last && bytes_contain(last->key, BYTES("_value")) && !value_is_true(value_get(metric, "is_null")))
        builder_append(&whole, BYTES("value"), last->value);
    return whole.value;
}

bool sparkplug_decode(struct arena *arena, struct bytes payload, struct value births, struct value *out,
                      struct error *err)
{
    SCOPED(map) known = {0};
    EACH_ITEM(birth, births) {
        if (!pb_decode(&birth_type, PB_ENUM_NUMBERS, arena, value_bytes(*birth), out, err))
            return error_prefix(err, "the birth");
        EACH_ITEM(metric, value_get(*out, "metrics")) {
            remember(arena, &known, *metric, "alias");
            remember(arena, &known, *metric, "name");
        }
    }
    if (!pb_decode(&payload_type, PB_ENUM_NUMBERS, arena, payload, out, err))
        return false;
    EACH_ITEM(metric, value_get(*out, "metrics"))
        *(struct value *)metric = completed(arena, &known, *metric);
    return true;
}
