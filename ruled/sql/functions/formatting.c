#include <ctype.h>

#include "ruled/sql/functions/catalog.h"
#include "ruled/sql/functions/characters.h"

enum { MAX_WIDTH = 1000000, MAX_PRECISION = 253, LAST_CODE_POINT = 0x10ffff };

static struct value join(struct run *run, struct value items, struct bytes separator,
                         void (*add)(struct run *run, struct buffer *text, struct value item))
{
    struct buffer *text = text_begin();
    for (uint32_t i = 0; i < items.len && spend(run, separator.len); i++) {
        buffer_add(text, bytes_head(separator, i ? separator.len : 0));
        add(run, text, items.items[i]);
    }
    return text_end(run, text);
}

static struct value sql_concat(const struct call *call)
{
    return join(call->run, spread_args(call), BYTES(""), text_add);
}

static struct value sql_join_to_string(const struct call *call)
{
    return join(call->run, call->args[1], is_given(call, 0) ? string_arg(call, 0) : BYTES(", "), text_add);
}

/* Backslashes are doubled too, since some databases would let one escape the quote. */
static void add_sql_value(struct run *run, struct buffer *text, struct value item)
{
    if (item.type < VALUE_STRING) {
        text_add(run, text, value_is_set(item) ? item : value_text("NULL"));
        return;
    }
    size_t start = text->len;
    text_add(run, text, item);
    struct bytes plain = arena_copy(run->arena, bytes_skip(buffer_bytes(text), start));
    text->len = start;
    buffer_add_char(text, '\'');
    for (size_t i = 0; i < plain.len; i++) {
        if (plain.data[i] == '\'' || plain.data[i] == '\\')
            buffer_add_char(text, plain.data[i]);
        buffer_add_char(text, plain.data[i]);
    }
    buffer_add_char(text, '\'');
}

static struct value sql_join_to_sql_values_string(const struct call *call)
{
    return join(call->run, call->args[0], BYTES(", "), add_sql_value);
}

static void add_copies(struct run *run, struct buffer *text, struct bytes filler, int64_t count)
{
    for (; count > 0 && spend(run, MAX(filler.len, 1)); count--)
        buffer_add(text, filler);
}

static struct value sql_pad(const struct call *call)
{
    enum { TRAILING, LEADING, BOTH } side = choice_arg(call, 2, "trailing|leading|both");
    struct bytes filler = is_given(call, 3) ? string_arg(call, 3) : BYTES(" ");
    int64_t missing = int_arg_within(call, 1, 0, MAX_WIDTH) - count_characters(string_arg(call, 0));
    int64_t before = side == TRAILING ? 0 : side == LEADING ? missing : missing / 2;
    struct buffer *text = text_begin();
    add_copies(call->run, text, filler, before);
    buffer_add(text, string_arg(call, 0));
    add_copies(call->run, text, filler, missing - before);
    return text_end(call->run, text);
}

/* ~WIDTH.PRECISION.FILLER and a letter; a negative width aligns to the left. */
struct directive {
    bool on_the_left;
    int64_t width, precision; /* -1 if left out */
    struct bytes filler;
    char letter;
};

static bool skip_prefix(struct bytes *rest, const char *prefix)
{
    bool found = bytes_start(*rest, bytes_of(prefix));
    *rest = bytes_skip(*rest, found ? strlen(prefix) : 0);
    return found;
}

static int64_t take_count(struct bytes *rest)
{
    int64_t count = -1;
    for (; rest->len && isdigit((unsigned char)rest->data[0]); *rest = bytes_skip(*rest, 1))
        count = MIN(MAX(count, 0) * 10 + rest->data[0] - '0', MAX_WIDTH + 1);
    return count;
}

static struct directive take_directive(struct bytes *rest)
{
    struct directive directive = {.on_the_left = skip_prefix(rest, "-"), .filler = BYTES(" ")};
    directive.width = take_count(rest);
    directive.precision = skip_prefix(rest, ".") ? take_count(rest) : -1;
    if (skip_prefix(rest, ".") && rest->len)
        directive.filler = take_character(rest);
    skip_prefix(rest, "t");
    directive.letter = rest->len ? take_character(rest).data[0] : '?';
    return directive;
}

static void add_in_base(struct buffer *text, wide number, int base, char ten)
{
    if (number < 0)
        buffer_add_char(text, '-');
    number = number < 0 ? -number : number;
    if (number >= base)
        add_in_base(text, number / base, base, ten);
    int digit = (int)(number % base);
    buffer_add_char(text, (char)(digit < 10 ? '0' + digit : ten + digit - 10));
}

static void add_formatted(struct run *run, struct buffer *text, struct directive directive,
                          struct value value)
{
    size_t start = text->len;
    int precision = (int)directive.precision, base = precision < 0 ? 10 : precision;
    char letter = directive.letter;
    if (letter == 's') {
        text_add(run, text, value);
        if (precision >= 0)
            text->len = start + first_characters(bytes_skip(buffer_bytes(text), start), precision).len;
    } else if ((letter == 'p' || letter == 'w') && value.type == VALUE_FLOAT) {
        json_write(text, value, JSON_PLAIN);
    } else if (letter == 'p' || letter == 'w') {
        text_add(run, text, value);
    } else if ((letter == 'b' || letter == 'B') && is_integer(value) && base >= 2 && base <= 36) {
        add_in_base(text, wide_of(value), base, letter == 'b' ? 'a' : 'A');
    } else if (letter == 'f' && value_is_number(value) && precision <= MAX_PRECISION) {
        buffer_printf(text, "%.*f", precision, real_of(value));
    } else {
        fail(run, "this ~%c cannot show %s; the directives are ~s ~p ~w ~b ~B ~f ~n and ~~", letter,
             value_type_name(value));
    }
}

static void add_aligned(struct run *run, struct buffer *text, struct directive directive, struct value value)
{
    size_t start = text->len;
    add_formatted(run, text, directive, value);
    struct bytes shown = bytes_skip(buffer_bytes(text), start);
    if (directive.width > MAX_WIDTH)
        fail(run, "a width may be up to %d", MAX_WIDTH);
    if (!spend(run, WORK_PER_FLOAT + shown.len) || directive.width < 0)
        return;
    int64_t missing = directive.width - count_characters(shown);
    shown = arena_copy(run->arena, shown);
    text->len = start;
    add_copies(run, text, directive.filler, directive.on_the_left ? 0 : missing);
    buffer_add(text, shown);
    add_copies(run, text, directive.filler, directive.on_the_left ? missing : 0);
}

static struct value format(struct run *run, struct bytes rest, struct value values)
{
    struct buffer *text = text_begin();
    uint32_t used = 0;
    for (buffer_add(text, bytes_cut(&rest, '~')); rest.data && !run->failed;
         buffer_add(text, bytes_cut(&rest, '~'))) {
        struct directive directive = take_directive(&rest);
        if (directive.letter == 'n' || directive.letter == '~')
            buffer_add_char(text, directive.letter == 'n' ? '\n' : '~');
        else if (used++ < values.len)
            add_aligned(run, text, directive, values.items[used - 1]);
    }
    if (used != values.len)
        fail(run, "the format takes %u values, not %u", used, values.len);
    return text_end(run, text);
}

static struct value sql_sprintf(const struct call *call)
{
    return format(call->run, string_arg(call, 0), value_array(call->args + 1, (size_t)call->count - 1));
}

static struct value sql_sprintf_s(const struct call *call)
{
    return format(call->run, string_arg(call, 0), call->args[1]);
}

static bool add_hex_escape(struct buffer *text, struct bytes *rest)
{
    int32_t code = -1;
    for (; rest->len && isxdigit((unsigned char)rest->data[0]) && code <= LAST_CODE_POINT;
         *rest = bytes_skip(*rest, 1)) {
        int digit = tolower((unsigned char)rest->data[0]);
        code = MAX(code, 0) * 16 + (isdigit(digit) ? digit - '0' : digit - 'a' + 10);
    }
    add_character(text, code);
    return utf8proc_codepoint_valid(code);
}

static bool add_escape(struct buffer *text, struct bytes *rest)
{
    static const char letters[] = "ntrbfva\\'\"?", meanings[] = "\n\t\r\b\f\v\a\\'\"?";
    if (skip_prefix(rest, "x"))
        return add_hex_escape(text, rest);
    const char *letter = rest->len ? memchr(letters, rest->data[0], sizeof(letters) - 1) : NULL;
    if (letter)
        buffer_add_char(text, meanings[letter - letters]);
    *rest = bytes_skip(*rest, 1);
    return letter;
}

static struct value sql_unescape(const struct call *call)
{
    struct buffer *text = text_begin();
    struct bytes rest = string_arg(call, 0);
    for (buffer_add(text, bytes_cut(&rest, '\\')); rest.data; buffer_add(text, bytes_cut(&rest, '\\'))) {
        struct bytes escape = bytes_head(rest, 8);
        if (!add_escape(text, &rest))
            return fail(call->run, "there is no escape at \\%.*s", SHOW(escape));
    }
    return text_end(call->run, text);
}

static struct value concat_exactly(const struct call *call)
{
    return join(call->run, value_array(call->args, (size_t)call->count), BYTES(""), text_add_exact);
}

static const struct function functions[] = {
    {"concat", "any first, any more...", sql_concat,
     "The arguments, or the items of a lone array, joined as text.", "concat('n', 7)", "\"n7\""},
    {"join_to_string", "string separator?, array items", sql_join_to_string,
     "The items as text, with the separator or ', ' between them.", "join_to_string('/', ['a', 2])",
     "\"a/2\""},
    {"join_to_sql_values_string", "array items", sql_join_to_sql_values_string,
     "The items as SQL literals. Quotes and backslashes are doubled.",
     "join_to_sql_values_string(['it''s', 2])", "\"'it''s', 2\""},
    {"pad", "string text, int length, string side?, string filler?", sql_pad,
     "The text, lengthened on the `trailing` side (default), the `leading` one or `both`.",
     "pad('7', 3, 'leading', '0')", "\"007\""},
    {"sprintf", "string format, any values...", sql_sprintf,
     "The format with its directives filled: `~s`, `~p` or `~w` any value, `~b` an integer, `~.16B` one in "
     "hex, `~.2f` a float, `~n` a new line, `~~` a tilde. `~5s` and `~5..0b` set a width.",
     "sprintf('~s: ~.1f (~4.16.0B)', 'tank', 21.46, 255)", "\"tank: 21.5 (00FF)\""},
    {"sprintf_s", "string format, array values", sql_sprintf_s, "The same, with the values in an array.",
     "sprintf_s('~s-~p', ['a', 1])", "\"a-1\""},
    {"unescape", "string text", sql_unescape,
     "The text with C's backslash escapes decoded. `\\x` takes all the hex digits after it as one character.",
     "unescape('\\x41\\t')", "\"A\\t\""},
    {"concat", "any first, any more...", concat_exactly, "The values as one text, in which null is empty.",
     "concat('t', null, 1.5)", "\"t1.5\"", STREAM_ROW},
    {0},
};

const struct function_group formatting_functions = {"Making text", functions};
