/* Delimited text, quoted as RFC 4180 has it. */
#include "common/csv.h"
#include "ruled/formats/codec.h"

enum { MAX_CELLS = 4 * 1000 * 1000 };

static bool check(const struct format *format, struct error *err)
{
    return csv_check_delimiter(format->delimiter, err);
}

struct reader {
    struct bytes rest, delimiter;
    struct arena *arena;
    unsigned records, cells;
};

static bool is_line_break(char c)
{
    return c == '\n' || c == '\r';
}

static bool ends_field(const struct reader *reader, size_t at)
{
    const char *next = reader->rest.data + at;
    return at == reader->rest.len || is_line_break(*next) ||
           (*next == reader->delimiter.data[0] &&
            bytes_start(bytes_skip(reader->rest, at), reader->delimiter));
}

static bool read_quoted(struct reader *reader, struct bytes *field, struct error *err)
{
    SCOPED(buffer) text = {0};
    do {
        reader->rest = bytes_skip(reader->rest, 1);
        buffer_add(&text, bytes_cut(&reader->rest, '"'));
        buffer_add_char(&text, '"');
        if (!reader->rest.data)
            return error_set(err, ERR_INVALID, "record %u has a quote that is never closed", reader->records);
    } while (bytes_start(reader->rest, BYTES("\"")));
    if (!ends_field(reader, 0))
        return error_set(err, ERR_INVALID, "record %u has text after a closing quote", reader->records);
    *field = arena_copy(reader->arena, (struct bytes){text.data, text.len - 1});
    return true;
}

static bool read_field(struct reader *reader, struct bytes *field, struct error *err)
{
    if (++reader->cells > MAX_CELLS)
        return error_set(err, ERR_INVALID, "the payload has more than %d fields", MAX_CELLS);
    if (bytes_start(reader->rest, BYTES("\"")))
        return read_quoted(reader, field, err);
    size_t len = 0;
    while (!ends_field(reader, len))
        len++;
    *field = bytes_head(reader->rest, len);
    reader->rest = bytes_skip(reader->rest, len);
    return true;
}

/* Skips blank lines, and says whether a record follows. */
static bool has_record(struct reader *reader)
{
    while (reader->rest.len && is_line_break(reader->rest.data[0]))
        reader->rest = bytes_skip(reader->rest, 1);
    return reader->rest.len > 0;
}

/* The name of a column. One that has none is called by its place, and keeps that name for later records. */
static struct bytes name_at(struct builder *names, uint32_t index)
{
    if (index == names->value.len)
        builder_add(names, value_text(arena_printf(names->arena, "col%u", index)));
    return value_bytes(names->value.items[index]);
}

static bool read_record(struct reader *reader, struct builder *names, struct builder *row, struct error *err)
{
    reader->records++;
    *row = builder_object(reader->arena);
    for (struct bytes field = {0}; read_field(reader, &field, err);) {
        if (row->value.len == CSV_MAX_COLUMNS)
            return error_set(err, ERR_INVALID, "record %u has more than %d fields", reader->records,
                             CSV_MAX_COLUMNS);
        builder_append(row, name_at(names, row->value.len), value_string(field));
        if (!bytes_start(reader->rest, reader->delimiter))
            return true;
        reader->rest = bytes_skip(reader->rest, reader->delimiter.len);
    }
    return false;
}

/* Names that the settings give win over the header's. */
static bool read_header(struct reader *reader, struct builder *names, struct error *err)
{
    uint32_t given = names->value.len;
    struct builder header, named = builder_array(reader->arena);
    if (!read_record(reader, names, &header, err))
        return false;
    for (uint32_t i = 0; i < names->value.len; i++) {
        struct bytes name = i < given ? BYTES("") : bytes_trim(value_bytes(header.value.members[i].value));
        builder_add(&named, name.len ? value_string(name) : names->value.items[i]);
    }
    *names = named;
    return true;
}

static bool decode(const struct format *format, struct arena *arena, struct bytes payload, struct value *out,
                   struct error *err)
{
    struct reader reader = {json_trim(payload), format->delimiter, arena};
    struct builder names = builder_array(arena), rows = builder_array(arena);
    EACH_ITEM(name, format->fields)
        builder_add(&names, *name);
    if (format->has_header && has_record(&reader) && !read_header(&reader, &names, err))
        return false;
    for (struct builder row; has_record(&reader);) {
        if (!read_record(&reader, &names, &row, err))
            return false;
        builder_add(&rows, value_object_merged((struct member *)row.value.members, row.value.len));
    }
    *out = rows.value;
    return true;
}

static bool encode(const struct format *format, struct value value, struct buffer *out, struct error *err)
{
    struct value rows = value.type == VALUE_ARRAY ? value : value_array(&value, 1);
    EACH_ITEM(row, rows)
        if (row->type != VALUE_OBJECT)
            return error_set(err, ERR_INVALID, "the delimited format writes objects, not %s",
                             value_type_name(*row));
    if (!rows.len)
        return true;
    SCOPED(arena) arena = {0};
    struct value names = format->fields.len ? format->fields : csv_names(&arena, rows);
    if (names.len > CSV_MAX_COLUMNS || (uint64_t)names.len * rows.len > MAX_CELLS)
        return error_set(err, ERR_INVALID, "the rows have more than %d columns or %d fields", CSV_MAX_COLUMNS,
                         MAX_CELLS);
    if (format->has_header)
        csv_write(out, names, UNDEFINED, format->delimiter);
    EACH_ITEM(row, rows)
        csv_write(out, names, *row, format->delimiter);
    out->len--; /* records are joined by line breaks, not ended */
    return true;
}

const struct codec delimited_codec = {
    .name = "delimited", .check = check, .decode = decode, .encode = encode};
