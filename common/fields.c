#include "common/fields.h"

#include <inttypes.h>

#include "common/json.h"

/* One field being loaded. */
struct slot {
    const struct field *field;
    const char *path;
    struct arena *arena;
    void *out;
    bool is_preset;
    struct error *err;
};

static bool refuse_type(const struct slot *slot, const char *expected, struct value in)
{
    return error_set(slot->err, ERR_INVALID, "%s: expected %s, not %s", slot->path, expected,
                     value_type_name(in));
}

static bool check_range(const struct slot *slot, int64_t amount, const char *unit)
{
    const struct field *field = slot->field;
    if (!slot->is_preset && amount < field->min)
        return error_set(slot->err, ERR_INVALID, "%s: must be at least %" PRId64 "%s", slot->path, field->min,
                         unit);
    if (!slot->is_preset && field->max && amount > field->max)
        return error_set(slot->err, ERR_INVALID, "%s: must be at most %" PRId64 "%s", slot->path, field->max,
                         unit);
    return true;
}

static bool copy_text(const struct slot *slot, struct value in, const char **out)
{
    struct bytes text = value_bytes(in);
    if (!text.data)
        return refuse_type(slot, "a string", in);
    if (memchr(text.data, '\0', text.len) || !bytes_are_utf8(text))
        return error_set(slot->err, ERR_INVALID, "%s: must be UTF-8 text without NUL", slot->path);
    if (slot->field->check && !slot->is_preset && !slot->field->check(text, slot->err))
        return error_prefix(slot->err, "%s", slot->path);
    *out = arena_copy(slot->arena, text).data;
    return true;
}

static int64_t characters_in(struct value utf8)
{
    int64_t count = 0;
    for (uint32_t i = 0; i < utf8.len; i++)
        count += (utf8.chars[i] & 0xc0) != 0x80;
    return count;
}

static bool load_text(const struct slot *slot, struct value in)
{
    return copy_text(slot, in, slot->out) &&
           (slot->field->in_characters ? check_range(slot, characters_in(in), " characters long")
                                       : check_range(slot, in.len, " bytes long"));
}

static bool load_bool(const struct slot *slot, struct value in)
{
    *(bool *)slot->out = value_is_true(in);
    return in.type == VALUE_BOOL || refuse_type(slot, "true or false", in);
}

static bool load_int(const struct slot *slot, struct value in)
{
    if (in.type != VALUE_INT && in.type != VALUE_UINT)
        return refuse_type(slot, "an integer", in);
    if (in.type == VALUE_UINT)
        return error_set(slot->err, ERR_INVALID, "%s: must be at most %" PRId64, slot->path,
                         slot->field->max ? slot->field->max : INT64_MAX);
    *(int64_t *)slot->out = in.integer;
    return check_range(slot, in.integer, "");
}

static bool load_float(const struct slot *slot, struct value in)
{
    if (in.type != VALUE_INT && in.type != VALUE_FLOAT)
        return refuse_type(slot, "a number", in);
    double real = in.type == VALUE_INT ? (double)in.integer : in.real;
    *(double *)slot->out = real;
    const struct field *field = slot->field;
    return check_range(slot,
                       real < (double)field->min   ? INT64_MIN
                       : real > (double)field->max ? INT64_MAX
                                                   : field->min,
                       "");
}

static bool load_duration(const struct slot *slot, struct value in)
{
    struct duration *duration = slot->out;
    if (!duration_parse(value_bytes(in), duration))
        return error_set(slot->err, ERR_INVALID,
                         "%s: expected a duration such as \"100ms\", \"15s\" or \"1h\"", slot->path);
    if (duration->ms == FOREVER)
        return slot->field->infinite ||
               error_set(slot->err, ERR_INVALID, "%s: cannot be infinity", slot->path);
    return check_range(slot, duration->ms, "ms");
}

static bool load_size(const struct slot *slot, struct value in)
{
    struct size *size = slot->out;
    if (in.type == VALUE_INT)
        size->bytes = in.integer;
    else if (!size_parse(value_bytes(in), size))
        return error_set(slot->err, ERR_INVALID, "%s: expected a size such as \"512KB\" or \"256MB\"",
                         slot->path);
    return check_range(slot, size->bytes, "B");
}

static bool load_choice(const struct slot *slot, struct value in)
{
    SCOPED(buffer) names = {0};
    for (unsigned i = 0; slot->field->choices[i]; i++) {
        if (in.type == VALUE_STRING && bytes_is_nocase(value_bytes(in), slot->field->choices[i])) {
            *(unsigned *)slot->out = i;
            return true;
        }
        buffer_printf(&names, "%s%s", i ? ", " : "", slot->field->choices[i]);
    }
    return error_set(slot->err, ERR_INVALID, "%s: expected one of %s", slot->path, buffer_text(&names));
}

static bool load_texts(const struct slot *slot, struct value in)
{
    if (in.type != VALUE_ARRAY)
        return refuse_type(slot, "an array of strings", in);
    struct texts *texts = slot->out;
    *texts = (struct texts){arena_alloc(slot->arena, in.len * sizeof(char *)), in.len};
    for (uint32_t i = 0; i < in.len; i++)
        if (!copy_text(slot, in.items[i], &texts->items[i]))
            return false;
    return check_range(slot, in.len, " items long");
}

static bool load_text_map(const struct slot *slot, struct value in)
{
    if (in.type != VALUE_OBJECT)
        return refuse_type(slot, "an object of strings", in);
    struct text_map *map = slot->out;
    *map = (struct text_map){arena_alloc(slot->arena, in.len * sizeof(struct text_pair)), in.len};
    for (uint32_t i = 0; i < in.len; i++)
        if (!copy_text(slot, value_string(in.members[i].key), &map->items[i].name) ||
            !copy_text(slot, in.members[i].value, &map->items[i].text))
            return false;
    return check_range(slot, in.len, " members long");
}

static bool load_any(const struct slot *slot, struct value in)
{
    *(struct value *)slot->out = value_copy(slot->arena, in);
    return true;
}

static bool load_table(const struct slot *slot, struct value in)
{
    if (slot->field->may_be_none && bytes_is(value_bytes(in), "none"))
        in = UNDEFINED;
    return fields_load_at(slot->path, slot->field->fields, in, slot->arena, slot->out, slot->err);
}

static bool load_tables(const struct slot *slot, struct value in)
{
    if (in.type != VALUE_ARRAY)
        return refuse_type(slot, "an array of objects", in);
    size_t size = slot->field->item_size;
    char *items = arena_zalloc(slot->arena, in.len * size);
    *(struct tables *)slot->out = (struct tables){items, in.len};
    for (uint32_t i = 0; i < in.len; i++) {
        SCOPED(buffer) path = {0};
        buffer_printf(&path, "%s[%u]", slot->path, i);
        if (!fields_load_at(buffer_text(&path), slot->field->fields, in.items[i], slot->arena,
                            items + i * size, slot->err))
            return false;
    }
    return check_range(slot, in.len, " items long");
}

static const struct {
    bool (*load)(const struct slot *slot, struct value in);
    bool quoted; /* users write it as a string */
    size_t size; /* where .fixed can compare it */
} types[] = {
    [FIELD_TEXT] = {load_text, true, 0},
    [FIELD_BOOL] = {load_bool, false, sizeof(bool)},
    [FIELD_INT] = {load_int, false, sizeof(int64_t)},
    [FIELD_FLOAT] = {load_float, false, sizeof(double)},
    [FIELD_DURATION] = {load_duration, true, sizeof(struct duration)},
    [FIELD_SIZE] = {load_size, true, sizeof(struct size)},
    [FIELD_CHOICE] = {load_choice, true, sizeof(unsigned)},
    [FIELD_TEXTS] = {load_texts, false, 0},
    [FIELD_TEXT_MAP] = {load_text_map, false, 0},
    [FIELD_ANY] = {load_any, false, 0},
    [FIELD_TABLE] = {load_table, false, 0},
    [FIELD_TABLES] = {load_tables, false, 0},
};

static bool load_preset(struct slot slot)
{
    const struct field *field = slot.field;
    SCOPED(arena) scratch = {0};
    struct value preset = value_text(field->preset);
    slot.is_preset = true;
    if (field->preset && !types[field->type].quoted &&
        !json_parse(&scratch, value_bytes(preset), &preset, slot.err))
        return error_prefix(slot.err, "%s", slot.path);
    return (!field->preset && field->type != FIELD_TABLE) || types[field->type].load(&slot, preset);
}

static bool is_the_preset(struct slot slot)
{
    const void *given = slot.out;
    int64_t preset = 0;
    slot.out = &preset;
    if (slot.field->type == FIELD_TEXT)
        return strcmp(*(const char *const *)given, slot.field->preset) == 0;
    return load_preset(slot) && memcmp(given, &preset, types[slot.field->type].size) == 0;
}

static bool load_field(const struct slot *slot, struct value object)
{
    const struct field *field = slot->field;
    struct value in = value_get(object, field->name);
    struct value aliased = field->alias ? value_get(object, field->alias) : UNDEFINED;
    if (value_is_set(in) && value_is_set(aliased))
        return error_set(slot->err, ERR_INVALID, "%s: also given as %s; keep one", slot->path, field->alias);
    if (!value_is_set(in))
        in = aliased;

    if (!value_is_set(in))
        return field->required ? error_set(slot->err, ERR_INVALID, "%s: is required", slot->path)
                               : load_preset(*slot);
    if (!types[field->type].load(slot, in))
        return false;
    return !field->fixed || is_the_preset(*slot) ||
           error_set(slot->err, ERR_INVALID, "%s: only %s is accepted", slot->path, field->preset);
}

static bool refuse_key(const char *path, const struct field *fields, struct bytes key, struct error *err)
{
    SCOPED(buffer) known = {0};
    for (const struct field *field = fields; field->name; field++)
        buffer_printf(&known, "%s%s", known.len ? ", " : "; the known ones are ", field->name);
    return error_set(err, ERR_INVALID, "%s%s%.*s: unknown field%s", path, *path ? "." : "",
                     SHOW(bytes_head(key, 128)), buffer_text(&known));
}

const struct field *fields_find(const struct field *fields, struct bytes name)
{
    for (; fields->name; fields++)
        if (bytes_is(name, fields->name) || (fields->alias && bytes_is(name, fields->alias)))
            return fields;
    return NULL;
}

bool fields_load_at(const char *path, const struct field *fields, struct value in, struct arena *arena,
                    void *config, struct error *err)
{
    if (value_is_set(in) && in.type != VALUE_OBJECT)
        return error_set(err, ERR_INVALID, "%s%sexpected an object, not %s", path, *path ? ": " : "",
                         value_type_name(in));
    EACH_MEMBER(member, in)
        if (!fields_find(fields, member->key))
            return refuse_key(path, fields, member->key, err);

    SCOPED(buffer) field_path = {0};
    for (const struct field *field = fields; field->name; field++) {
        buffer_clear(&field_path);
        buffer_printf(&field_path, "%s%s%s", path, *path ? "." : "", field->name);
        struct slot slot = {field, buffer_text(&field_path), arena, (char *)config + field->offset, false,
                            err};
        if (!load_field(&slot, in))
            return false;
    }
    return true;
}

bool fields_load(const struct field *fields, struct value in, struct arena *arena, void *config,
                 struct error *err)
{
    return fields_load_at("", fields, in, arena, config, err);
}
