#include "ctl/print.h"

#include <ctype.h>
#include <locale.h>
#include <stdarg.h>
#include <unistd.h>
#include <wchar.h>

#include "common/clock.h"
#include "common/json.h"

enum {
    MOST_COLUMNS = 16,
    WIDEST_CELL = 60,
    PROGRESS_AFTER_MS = 1000,
    TERMINAL_PACE_MS = 200,
    LOG_PACE_MS = 5000
};

/* Takes one character off the text. Negative for a byte that is none. */
static int32_t take_character(struct bytes *text)
{
    uint8_t first = (uint8_t)text->data[0];
    size_t len = first < 0x80 ? 1 : first < 0xe0 ? 2 : first < 0xf0 ? 3 : 4;
    bool is_whole = len == 1 || bytes_are_utf8(bytes_head(*text, len));
    int32_t code = len == 1 ? first : first & (0xff >> (len + 1));
    for (size_t i = 1; is_whole && i < len; i++)
        code = code << 6 | (text->data[i] & 0x3f);
    *text = bytes_skip(*text, is_whole ? len : 1);
    return is_whole ? code : -first;
}

static bool steers(int32_t code)
{
    return code < ' ' || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

static size_t width_of(int32_t code)
{
    static bool has_locale;
    if (code < 0x80)
        return 1;
    has_locale = has_locale || setlocale(LC_CTYPE, "C.UTF-8");
    return (size_t)abs(wcwidth(code));
}

/* Escapes are JSON's, so JSON stays what it was. Returns the width, which is at most about `widest`. */
static size_t add_safely(struct buffer *out, struct bytes text, size_t widest)
{
    size_t width = 0;
    while (text.len && width < widest) {
        const char *start = text.data;
        size_t before = out->len;
        int32_t code = take_character(&text);
        if (!steers(code))
            buffer_add(out, (struct bytes){start, (size_t)(text.data - start)});
        else if (code == '\n' || code == '\t' || code == '\r')
            buffer_printf(out, "\\%c", code == '\n' ? 'n' : code == '\t' ? 't' : 'r');
        else
            buffer_printf(out, code < 0 ? "\\x%02x" : "\\u%04x", abs(code));
        width += steers(code) ? out->len - before : width_of(code);
    }
    buffer_add(out, text.len ? BYTES("...") : BYTES(""));
    return width + (text.len ? 3 : 0);
}

static void write_line(FILE *to, struct bytes text)
{
    SCOPED(buffer) safe = {0};
    add_safely(&safe, text, SIZE_MAX);
    buffer_add_char(&safe, '\n');
    fwrite(safe.data, 1, safe.len, to);
}

void print_line(FILE *to, const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int len = vasprintf(&text, format, args);
    va_end(args);
    if (len < 0)
        abort();
    write_line(to, (struct bytes){text, (size_t)len});
    free(text);
}

static void add_json(struct buffer *out, struct buffer *scratch, struct value value)
{
    buffer_clear(scratch);
    json_write(scratch, value, JSON_PLAIN);
    struct bytes text = buffer_bytes(scratch);
    size_t plain = 0;
    while (plain < text.len && (uint8_t)text.data[plain] < 0x7f)
        plain++;
    buffer_add(out, bytes_head(text, plain));
    add_safely(out, bytes_skip(text, plain), SIZE_MAX);
}

static void pad(struct buffer *out, size_t count)
{
    memset(buffer_room(out, count), ' ', count);
    out->len += count;
}

static void add_indented(struct buffer *out, struct buffer *scratch, struct value value, size_t indent)
{
    if (value.type < VALUE_ARRAY || !value.len) {
        add_json(out, scratch, value);
        return;
    }
    bool is_array = value.type == VALUE_ARRAY;
    buffer_add_char(out, is_array ? '[' : '{');
    for (uint32_t i = 0; i < value.len; i++) {
        buffer_add(out, i ? BYTES(",\n") : BYTES("\n"));
        pad(out, indent + 2);
        if (!is_array) {
            add_json(out, scratch, value_string(value.members[i].key));
            buffer_add(out, BYTES(": "));
        }
        add_indented(out, scratch, is_array ? value.items[i] : value.members[i].value, indent + 2);
    }
    buffer_add_char(out, '\n');
    pad(out, indent);
    buffer_add_char(out, is_array ? ']' : '}');
}

void print_json(FILE *to, struct value value)
{
    SCOPED(buffer) out = {0};
    SCOPED(buffer) scratch = {0};
    add_indented(&out, &scratch, value, 0);
    buffer_add_char(&out, '\n');
    fwrite(out.data, 1, out.len, to);
}

void print_json_line(struct value value)
{
    SCOPED(arena) arena = {0};
    write_line(stdout, json_text(&arena, value));
}

static struct bytes bytes_shown(struct arena *arena, struct value value)
{
    return value.type == VALUE_STRING ? value_bytes(value)
           : value_is_set(value)      ? json_text(arena, value)
                                      : BYTES("");
}

const char *text_of(struct arena *arena, struct value value)
{
    return arena_copy(arena, bytes_shown(arena, value)).data;
}

const char *size_text(struct arena *arena, int64_t bytes)
{
    int64_t unit = bytes >= GIB ? GIB : bytes >= MIB ? MIB : KIB;
    return arena_printf(arena, "%.1f %s", (double)bytes / (double)unit,
                        unit == GIB   ? "GB"
                        : unit == MIB ? "MB"
                                      : "KB");
}

struct cell {
    struct bytes text;
    size_t width;
};

static struct cell make_cell(struct arena *arena, struct buffer *scratch, struct value row,
                             struct bytes column, size_t widest)
{
    while (column.data && row.type == VALUE_OBJECT) /* a list of bare names has them in its first column */
        row = value_find(row, bytes_cut(&column, '.'));
    buffer_clear(scratch);
    if (row.type == VALUE_ARRAY) {
        SCOPED(buffer) joined = {0};
        EACH_ITEM(item, row) {
            buffer_add(&joined, joined.len ? BYTES(", ") : BYTES(""));
            buffer_add(&joined, bytes_shown(arena, *item));
        }
        row = value_string(arena_copy(arena, buffer_bytes(&joined)));
    }
    size_t width = add_safely(scratch, bytes_shown(arena, row), widest);
    return (struct cell){arena_copy(arena, buffer_bytes(scratch)), width};
}

static struct cell make_heading(struct arena *arena, struct bytes column)
{
    struct bytes name = {0};
    while (column.data)
        name = bytes_cut(&column, '.');
    char *upper = (char *)arena_copy(arena, name).data;
    for (char *c = upper; *c; c++)
        *c = (char)toupper(*c);
    return (struct cell){bytes_of(upper), name.len};
}

/* The first column names a row, so it is never cut. */
void print_table(const char *columns, struct value rows)
{
    SCOPED(arena) arena = {0};
    SCOPED(buffer) out = {0};
    size_t widths[MOST_COLUMNS] = {0}, count = 0;
    struct cell *cells[MOST_COLUMNS];
    for (struct bytes rest = bytes_of(columns); rest.data; count++) {
        struct bytes column = bytes_cut(&rest, ' ');
        cells[count] = arena_alloc(&arena, (rows.len + 1) * sizeof(struct cell));
        for (uint32_t i = 0; i <= rows.len; i++) {
            cells[count][i] =
                i ? make_cell(&arena, &out, rows.items[i - 1], column, count ? WIDEST_CELL : SIZE_MAX)
                  : make_heading(&arena, column);
            widths[count] = MIN(MAX(widths[count], cells[count][i].width), WIDEST_CELL + 3);
        }
    }
    buffer_clear(&out);
    for (uint32_t i = 0; i <= rows.len; i++) {
        for (size_t column = 0; column < count; column++) {
            struct cell cell = cells[column][i];
            buffer_add(&out, cell.text);
            if (column + 1 < count)
                pad(&out, MAX(widths[column], cell.width) - cell.width + 2);
        }
        buffer_add_char(&out, '\n');
    }
    fwrite(out.data, 1, out.len, stdout);
}

static void print_member(struct arena *arena, const char *name, struct value value)
{
    enum { NAME_WIDTH = 22 };
    bool is_nested = value.len && (value.type == VALUE_OBJECT ||
                                   (value.type == VALUE_ARRAY && value.items[0].type == VALUE_OBJECT));
    if (is_nested) {
        EACH_MEMBER(member, value)
            print_member(arena, arena_printf(arena, "%s%s%.*s", name, *name ? "." : "", SHOW(member->key)),
                         member->value);
        EACH_ITEM(item, value)
            print_member(arena, arena_printf(arena, "%s[%td]", name, item - value.items), *item);
        return;
    }
    for (struct bytes lines = bytes_shown(arena, value); lines.data; name = "") {
        const char *start = arena_printf(arena, "%-*s  ", NAME_WIDTH, name);
        SCOPED(buffer) line = {0};
        buffer_add(&line, bytes_of(start));
        buffer_add(&line, bytes_cut(&lines, '\n'));
        write_line(stdout, buffer_bytes(&line));
    }
}

void print_members(struct value object)
{
    SCOPED(arena) arena = {0};
    print_member(&arena, "", object);
}

static int64_t progress_due;
static bool progress_is_on_screen;

void print_progress(const char *format, ...)
{
    progress_due = progress_due ?: clock_steady() + PROGRESS_AFTER_MS;
    if (clock_steady() < progress_due)
        return;
    progress_is_on_screen = isatty(STDERR_FILENO);
    progress_due = clock_steady() + (progress_is_on_screen ? TERMINAL_PACE_MS : LOG_PACE_MS);
    va_list args;
    va_start(args, format);
    vfprintf(stderr, format, args);
    va_end(args);
    fputs(progress_is_on_screen ? "\033[K\r" : "\n", stderr);
}

void print_progress_end(void)
{
    if (progress_is_on_screen)
        fputs("\033[K", stderr);
    progress_is_on_screen = false;
}
