#include "common/settings_environment.h"

#include <unistd.h>

#include "common/bridge/bridge.h"

#define PREFIX "WEIR_"

struct override {
    struct arena *arena;
    struct bytes variable, text;
    struct builder *places;
    struct error *err;
};

/* The row whose name is the longest that `words` starts with. A table's is followed by more words. */
static const struct field *find_row(const struct field *fields, struct bytes words)
{
    const struct field *found = NULL;
    for (const struct field *row = fields; row->name; row++) {
        size_t len = strlen(row->name);
        bool fits =
            words.len == len || (row->type == FIELD_TABLE && words.len > len && words.data[len] == '_');
        if (fits && bytes_is_nocase(bytes_head(words, len), row->name) &&
            (!found || len > strlen(found->name)))
            found = row;
    }
    return found;
}

/* What the file would hold in quotes is taken as it is; all else is written as in the file. */
static bool read_value(const struct override *given, const struct field *row, struct value *out)
{
    static const bool is_text[FIELD_TABLES + 1] = {
        [FIELD_TEXT] = true, [FIELD_DURATION] = true, [FIELD_SIZE] = true, [FIELD_CHOICE] = true};
    *out = value_string(given->text);
    if (is_text[row->type])
        return true;
    struct builder lines = builder_object(given->arena);
    struct bytes toml = bytes_of(arena_printf(given->arena, "value = %.*s", SHOW(given->text)));
    if (!bridge_parse_toml(given->arena, toml, out, &lines, given->err) || out->len != 1)
        return error_set(given->err, ERR_INVALID,
                         "%.*s: expected a TOML value, such as true, 8 or [\"a\", \"b\"]",
                         SHOW(given->variable));
    *out = out->members[0].value;
    return true;
}

static bool set(const struct override *given, const struct field *fields, struct bytes words,
                const char *path, struct value *table)
{
    const struct field *row = find_row(fields, words);
    if (!row)
        return !path ||
               error_set(given->err, ERR_INVALID, "%.*s: names no key of %s; `weir settings` lists them",
                         SHOW(given->variable), path);
    const char *key = row->alias && value_is_set(value_get(*table, row->alias)) ? row->alias : row->name;
    path = path ? arena_printf(given->arena, "%s.%s", path, row->name) : row->name;
    struct value value = value_get(*table, key);
    struct bytes rest = bytes_skip(words, strlen(row->name) + 1);
    if (!(rest.len ? set(given, row->fields, rest, path, &value) : read_value(given, row, &value)))
        return false;
    if (!rest.len)
        builder_put(given->places, bytes_of(path), value_string(given->variable));
    *table = value_with(given->arena, *table, key, value);
    return true;
}

bool settings_override(struct arena *arena, const struct field *tables, struct value *document,
                       struct builder *places, struct error *err)
{
    for (char **entry = environ; *entry; entry++) {
        struct override given = {arena, .text = bytes_of(*entry), places, err};
        given.variable = bytes_cut(&given.text, '=');
        if (bytes_start(given.variable, BYTES(PREFIX)) &&
            !set(&given, tables, bytes_skip(given.variable, strlen(PREFIX)), NULL, document))
            return false;
    }
    return true;
}
