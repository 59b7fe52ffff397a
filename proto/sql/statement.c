#include "proto/sql/statement.h"

#include <ctype.h>

#include "common/json.h"
#include "common/vector.h"
#include "proto/sql/names.h"

/* Anything but white space and comments, by its place in the text that is being made. */
struct token {
    size_t start, end;
};

struct reader {
    struct arena *arena;
    const struct sql_dialect *dialect;
    struct bytes rest;
    struct buffer text;
    VECTOR(struct token) tokens;
    VECTOR(struct sql_slot) slots;
    size_t question_marks;
    bool may_merge_rows;
    bool reads_clock; /* to less than a second, so that rows written singly would differ in it */
    struct error *err;
};

static void reader_release(struct reader *reader)
{
    buffer_release(&reader->text);
    free(reader->tokens.items);
    free(reader->slots.items);
}

static struct bytes take(struct reader *reader, size_t len)
{
    struct bytes taken = bytes_head(reader->rest, len);
    reader->rest = bytes_skip(reader->rest, len);
    return taken;
}

/* Up to and with the first `end` past `from` bytes, or else all. */
static struct bytes take_through(struct reader *reader, size_t from, struct bytes end)
{
    const char *at = memmem(reader->rest.data + from, reader->rest.len - from, end.data, end.len);
    return take(reader, at ? (size_t)(at - reader->rest.data) + end.len : reader->rest.len);
}

/* From the start of one token to the end of another; empty if there are none such. */
static struct bytes span(const struct reader *reader, size_t first, size_t last)
{
    if (first > last || last >= reader->tokens.count)
        return BYTES("");
    size_t start = reader->tokens.items[first].start;
    return (struct bytes){reader->text.data + start, reader->tokens.items[last].end - start};
}

static bool token_is(const struct reader *reader, size_t index, const char *text)
{
    return bytes_is_nocase(span(reader, index, index), text);
}

static bool is_value(const struct reader *reader, size_t index)
{
    return bytes_equal(span(reader, index, index), BYTES("\0"));
}

static void add_token(struct reader *reader, struct bytes text)
{
    VECTOR_ADD(&reader->tokens, (struct token){reader->text.len, reader->text.len + text.len});
    buffer_add(&reader->text, text);
}

static bool refuse_as_name(struct reader *reader, struct bytes placeholder)
{
    return error_set(reader->err, ERR_INVALID, "%.*s: a placeholder is a value, and cannot be part of a name",
                     SHOW(bytes_head_of_text(placeholder, 128)));
}

static bool add_slot(struct reader *reader, struct bytes source, struct sql_slot slot)
{
    size_t last = (size_t)reader->tokens.count - 1;
    char before = (char)(reader->text.len ? reader->text.data[reader->text.len - 1] : ' ');
    if (sql_is_name_char(before) || before == '.' ||
        (reader->rest.len && sql_is_name_char(*reader->rest.data)) || token_is(reader, last, "into") ||
        token_is(reader, last, "update"))
        return refuse_as_name(reader, source);
    if (!(slot.template = template_compile(reader->arena, source, PLACE_TEXT, MISSING_FAILS, reader->err)))
        return false;
    if (!slot.is_text && template_is_constant(slot.template))
        return error_set(reader->err, ERR_INVALID, "%.*s: expected a placeholder, as in ${temp}",
                         SHOW(bytes_head_of_text(source, 128)));
    VECTOR_ADD(&reader->slots, slot);
    add_token(reader, BYTES("\0"));
    return reader->slots.count <= SQL_MOST_VALUES ||
           error_set(reader->err, ERR_INVALID, "holds more than %d placeholders", SQL_MOST_VALUES);
}

static bool read_positional(struct reader *reader)
{
    static const char *const sources[] = {"${topic}", "${qos}", "${.}"};
    bool is_numbered = take(reader, 1).data[0] == '$';
    size_t index = is_numbered ? (size_t)(take(reader, 1).data[0] - '1') : reader->question_marks++;
    if (index >= ARRAY_LEN(sources) || (reader->rest.len && isdigit((unsigned char)*reader->rest.data)))
        return error_set(
            reader->err, ERR_INVALID,
            "only the topic, the QoS and the row go by position; name other values, as in ${temp}");
    return add_slot(reader, bytes_of(sources[index]), (struct sql_slot){.of_message = index < 2});
}

/* A string with a placeholder in it is bound as a whole. */
static bool read_quoted(struct reader *reader, size_t prefix, char closing, bool is_string)
{
    struct bytes all = reader->rest;
    SCOPED(buffer) inside = {0};
    bool is_escaped = false;
    for (take(reader, prefix + 1);;) {
        if (!reader->rest.len)
            return error_set(reader->err, ERR_INVALID, "a closing %c is missing", closing);
        char c = take(reader, 1).data[0];
        /* Whether that ends the string depends on the server's mode. */
        if (c == closing && is_escaped)
            return error_set(reader->err, ERR_INVALID, "write a quote inside a string twice, not after \\");
        if (c == closing && !bytes_start(reader->rest, (struct bytes){&closing, 1}))
            break;
        take(reader, c == closing);
        is_escaped = c == '\\' && !is_escaped && is_string && reader->dialect->has_backslashes;
        buffer_add_char(&inside, c);
    }
    if (bytes_contain(buffer_bytes(&inside), BYTES("${")))
        return is_string ? add_slot(reader, buffer_bytes(&inside), (struct sql_slot){.is_text = true})
                         : refuse_as_name(reader, buffer_bytes(&inside));
    add_token(reader, bytes_head(all, all.len - reader->rest.len));
    return true;
}

/* Rows that share a time in their key would take the place of one another. */
static void read_word(struct reader *reader, struct bytes word)
{
    struct bytes after = bytes_trim(reader->rest);
    bool is_now = bytes_is_nocase(word, "now") && bytes_start(after, BYTES("("));
    if (!reader->may_merge_rows || (!is_now && !bytes_is_nocase(word, "current_timestamp"))) {
        add_token(reader, word);
        return;
    }
    bool has_digits = after.len > 1 && after.data[0] == '(' && isdigit((unsigned char)after.data[1]);
    bool is_qualified = token_is(reader, (size_t)reader->tokens.count - 1, ".");
    bool is_replaced = reader->dialect->clock_stops && !has_digits && !is_qualified;
    reader->reads_clock |= is_replaced || has_digits;
    add_token(reader, !is_replaced ? word
                      : is_now     ? BYTES("statement_timestamp")
                                   : BYTES("statement_timestamp()"));
}

static bool read_token(struct reader *reader)
{
    const struct sql_dialect *dialect = reader->dialect;
    struct bytes rest = reader->rest;
    char c = rest.data[0], next = (char)(rest.len > 1 ? rest.data[1] : '\0');
    if (c == '$' && next == '{')
        return add_slot(reader, take_through(reader, 2, BYTES("}")), (struct sql_slot){0});
    if (c == dialect->positional && (c == '?' || isdigit((unsigned char)next)))
        return read_positional(reader);
    if (c == '\'' || (toupper(c) == 'N' && next == '\''))
        return read_quoted(reader, c != '\'', '\'', true);
    if (c == '"' || c == dialect->name_quotes[0])
        return read_quoted(reader, 0, (char)(c == '[' ? ']' : c), c == '"' && dialect->has_backslashes);
    size_t len = 1;
    while (sql_is_name_char(c) && len < rest.len && sql_is_name_char(rest.data[len]))
        len++;
    read_word(reader, take(reader, len));
    return true;
}

static bool read_tokens(struct reader *reader)
{
    while (reader->rest.len) {
        if (bytes_start(reader->rest, BYTES("--")) ||
            (reader->dialect->has_backslashes && *reader->rest.data == '#')) {
            take_through(reader, 1, BYTES("\n"));
            buffer_add_char(&reader->text, '\n');
        } else if (bytes_start(reader->rest, BYTES("/*"))) { /* it may be a hint */
            buffer_add(&reader->text, take_through(reader, 2, BYTES("*/")));
        } else if (isspace((unsigned char)*reader->rest.data)) {
            buffer_add(&reader->text, take(reader, 1));
        } else if (!read_token(reader)) {
            return false;
        }
    }
    return true;
}

/* The number of tokens if there is none. */
static size_t find(const struct reader *reader, size_t from, const char *text)
{
    while (from < reader->tokens.count && !token_is(reader, from, text))
        from++;
    return MIN(from, reader->tokens.count);
}

static bool check_whole(struct reader *reader)
{
    bool is_block = token_is(reader, 0, "begin") || token_is(reader, 0, "declare");
    while (!is_block && token_is(reader, (size_t)reader->tokens.count - 1, ";"))
        reader->tokens.count--;
    if (!reader->tokens.count || (!is_block && find(reader, 0, ";") < reader->tokens.count))
        return error_set(reader->err, ERR_INVALID, "expected one statement");
    return !reader->question_marks || reader->question_marks == 3 ||
           error_set(reader->err, ERR_INVALID, "expected three ?, for the topic, the QoS and the row");
}

/* An INSERT whose values all lie in one pair of brackets, and that reads no table. */
static bool find_tuple(const struct reader *reader, size_t *open, size_t *close)
{
    size_t count = reader->tokens.count, values = 0;
    *open = find(reader, 0, "values") + 1;
    if (!(token_is(reader, 0, "insert") || token_is(reader, 0, "replace")) || !token_is(reader, *open, "(") ||
        find(reader, 0, "select") < count)
        return false;
    int depth = 0;
    for (*close = *open; *close < count; ++*close) {
        values += is_value(reader, *close);
        depth += token_is(reader, *close, "(") - token_is(reader, *close, ")");
        if (!depth)
            return values == reader->slots.count;
    }
    return false;
}

static bool tail_allows_repeats(const struct reader *reader, size_t first)
{
    size_t count = reader->tokens.count;
    return first == count || (token_is(reader, first, "on") &&
                              (reader->dialect->upserts_in_order || token_is(reader, count - 1, "nothing")));
}

static void find_table(const struct reader *reader, size_t open, size_t close, struct sql_statement *out)
{
    size_t after_table = 3;
    while (token_is(reader, after_table, "."))
        after_table += 2;
    bool names_columns = token_is(reader, after_table, "(") && find(reader, 0, ")") == open - 2;
    bool is_plain = token_is(reader, 0, "insert") && token_is(reader, 1, "into") && names_columns &&
                    close + 1 == reader->tokens.count && close - open == 2 * out->width;
    for (size_t i = open + 1; i < close; i += 2)
        is_plain &= is_value(reader, i) && (i + 1 == close || token_is(reader, i + 1, ","));
    if (!is_plain)
        return;
    out->table = arena_copy(reader->arena, span(reader, 2, after_table - 1));
    out->columns = arena_copy(reader->arena, span(reader, after_table, open - 2));
}

static struct sql_statement take_apart(const struct reader *reader)
{
    struct bytes all = arena_copy(reader->arena, span(reader, 0, reader->tokens.count - 1));
    struct sql_statement statement = {.tuple = all, .width = reader->slots.count};
    size_t open, close;
    if (!find_tuple(reader, &open, &close) || !tail_allows_repeats(reader, close + 1) || reader->reads_clock)
        return statement;
    size_t end = span(reader, 0, close).len, start = end - span(reader, open, close).len;
    statement = (struct sql_statement){bytes_head(all, start), bytes_skip(bytes_head(all, end), start),
                                       bytes_skip(all, end), statement.width, .repeats = true};
    find_table(reader, open, close, &statement);
    return statement;
}

bool sql_template_compile(struct arena *arena, const struct sql_dialect *dialect, struct bytes sql,
                          struct sql_template *out, struct error *err)
{
    SCOPED(reader) reader = {arena, dialect, json_trim(sql), .err = err};
    static const char *const merging[] = {"conflict", "duplicate", "ignore", "replace"};
    const char *text = arena_copy(arena, sql).data;
    for (size_t i = 0; i < ARRAY_LEN(merging); i++)
        reader.may_merge_rows |= strcasestr(text, merging[i]) != NULL;
    if (!read_tokens(&reader) || !check_whole(&reader))
        return false;
    struct bytes slots = {(const char *)reader.slots.items, reader.slots.count * sizeof(struct sql_slot)};
    *out = (struct sql_template){take_apart(&reader), (const void *)arena_copy(arena, slots).data};
    return true;
}

struct value sql_slot_value(const struct sql_slot *slot, struct scope scope, struct buffer *text)
{
    struct value value;
    struct error missing;
    scope.row = slot->of_message ? UNDEFINED : scope.row;
    if (!slot->is_text && template_sole_value(slot->template, &scope, &value))
        return value;
    text->len = 0;
    return template_render(slot->template, &scope, text, &missing) ? value_string(buffer_bytes(text))
                                                                   : NULL_VALUE;
}
