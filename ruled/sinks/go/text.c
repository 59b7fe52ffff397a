/* The functions of text and time, and how Go prints values. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <time.h>

#include "common/clock.h"
#include "common/encode.h"
#include "common/json.h"
#include "ruled/sinks/go/tree.h"

enum { WIDEST = 1000 };

#define TEXT(index) value_bytes(call->args[index])

/* The fewest digits that read back, with an exponent from a million and below 0.0001. */
static void show_float(struct buffer *out, double number)
{
    if (number == 0 || (fabs(number) >= 1e-4 && fabs(number) < 1e6)) {
        size_t start = out->len;
        encode_float(out, number);
        if (!memchr(out->data + start, 'e', out->len - start))
            return;
        out->len = start;
    }
    char text[32];
    int digits = 0;
    do
        snprintf(text, sizeof(text), "%.*e", digits, number);
    while (strtod(text, NULL) != number && ++digits < 17);
    if (fabs(number) >= 1e-4 && fabs(number) < 1e6)
        buffer_printf(out, "%.*f", (int)MAX(digits - strtol(strchr(text, 'e') + 1, NULL, 10), 0), number);
    else
        buffer_add(out, bytes_of(text));
}

static void show_sorted(struct buffer *out, struct value value)
{
    if (value.type == VALUE_FLOAT) {
        show_float(out, value.real);
    } else if (value.type == VALUE_STRING || !value_is_set(value)) {
        buffer_add(out, value_is_set(value) ? value_bytes(value) : BYTES("<nil>"));
    } else if (value.type < VALUE_ARRAY) {
        json_write(out, value, JSON_PLAIN);
    } else {
        buffer_add(out, value.type == VALUE_ARRAY ? BYTES("[") : BYTES("map["));
        for (uint32_t i = 0; i < value.len; i++) {
            buffer_add(out, i ? BYTES(" ") : BYTES(""));
            if (value.type == VALUE_OBJECT)
                buffer_printf(out, "%.*s:", SHOW(value.members[i].key));
            show_sorted(out, value.type == VALUE_OBJECT ? value.members[i].value : value.items[i]);
        }
        buffer_add_char(out, ']');
    }
}

void go_show(struct arena *arena, struct buffer *out, struct value value)
{
    show_sorted(out, go_sorted(arena, value));
}

static bool fits(struct go_call *call)
{
    return call->text->len <= GO_LONGEST_TEXT ||
           error_set(call->err, ERR_INVALID, "the text would be over %d MB", (int)(GO_LONGEST_TEXT / MIB));
}

size_t go_verb_len(struct bytes format)
{
    size_t len = 1;
    while (len < format.len && format.data[len] && strchr("+-# .0123456789", format.data[len]))
        len++;
    return MIN(len + 1, format.len);
}

struct verb {
    char flags[8];
    int width, precision; /* the precision is -1 if there is none */
    char letter;
};

static int take_number(const char **at)
{
    int number = 0;
    for (; isdigit((unsigned char)**at); ++*at)
        number = MIN(number * 10 + (**at - '0'), WIDEST);
    return number;
}

static struct verb read_verb(const char *at)
{
    struct verb verb = {.precision = -1};
    size_t flags = strspn(++at, "+-# 0");
    memcpy(verb.flags, at, MIN(flags, sizeof(verb.flags) - 1));
    at += flags;
    verb.width = take_number(&at);
    if (*at == '.') {
        at++;
        verb.precision = take_number(&at);
    }
    verb.letter = *at;
    return verb;
}

static void format_number(struct go_call *call, struct verb verb, struct value value)
{
    bool is_float = strchr("eEfFgG", verb.letter);
    const char *format =
        arena_printf(call->arena, "%%%s*.*%s%c", verb.flags, is_float ? "" : "l", verb.letter);
    if (is_float)
        buffer_printf(call->text, format, verb.width, verb.precision,
                      go_convert(call->arena, value, 'f').real);
    else
        buffer_printf(call->text, format, verb.width, verb.precision,
                      (long)go_convert(call->arena, value, 'i').integer);
}

static bool format_value(struct go_call *call, struct verb verb, struct value value)
{
    if (!verb.letter || !strchr("vstqxXdoeEfFgG", verb.letter))
        return error_set(call->err, ERR_INVALID, "the verbs are %%v %%s %%t %%q %%x %%d %%o %%e %%f and %%g");
    bool is_shortest = verb.letter == 'g' && verb.precision < 0, is_hex = tolower(verb.letter) == 'x';
    if (!strchr("vstq", verb.letter) && !is_shortest && !(is_hex && value.type == VALUE_STRING)) {
        if (!value_is_number(value))
            return error_set(call->err, ERR_INVALID, "%%%c needs a number, not %s", verb.letter,
                             value_type_name(value));
        format_number(call, verb, value);
        return true;
    }
    SCOPED(buffer) text = {0};
    if (is_hex)
        encode_hex(&text, value_bytes(value));
    else if (verb.letter == 'q')
        json_write(&text, go_convert(call->arena, value, 's'), JSON_PLAIN);
    else
        go_show(call->arena, &text, value);
    for (size_t i = 0; verb.letter == 'X' && i < text.len; i++)
        text.data[i] = (char)toupper((unsigned char)text.data[i]);
    struct bytes shown = buffer_bytes(&text);
    if (verb.precision >= 0 && value.type == VALUE_STRING && verb.letter != 'q')
        shown = bytes_head_of_text(shown, (size_t)verb.precision);
    buffer_printf(call->text, "%*.*s", strchr(verb.flags, '-') ? -verb.width : verb.width, SHOW(shown));
    return true;
}

static bool print_formatted(struct go_call *call, int unused)
{
    (void)unused;
    size_t next = 1;
    for (struct bytes rest = TEXT(0); rest.len;) {
        struct bytes part = bytes_head(rest, rest.data[0] == '%' ? go_verb_len(rest) : 1);
        rest = bytes_skip(rest, part.len);
        if (part.data[0] != '%' || bytes_is(part, "%%"))
            buffer_add_char(call->text, part.data[0]);
        else if (next == call->count)
            return error_set(call->err, ERR_INVALID, "%.*s has no argument", SHOW(part));
        else if (!format_value(call, read_verb(arena_copy(call->arena, part).data), call->args[next++]))
            return false;
    }
    return true;
}

enum spacing { BETWEEN_OTHERS, ALWAYS, AS_LINE, QUOTED, SINGLE_QUOTED };

static bool print_all(struct go_call *call, int spacing)
{
    for (size_t i = 0; i < call->count; i++) {
        struct value value = call->args[i];
        if (i && (spacing != BETWEEN_OTHERS ||
                  (value.type != VALUE_STRING && call->args[i - 1].type != VALUE_STRING)))
            buffer_add_char(call->text, ' ');
        if (spacing == QUOTED)
            json_write(call->text, value, JSON_PLAIN);
        else if (spacing == SINGLE_QUOTED)
            buffer_printf(call->text, "'%.*s'", SHOW(value_bytes(value)));
        else
            go_show(call->arena, call->text, value);
    }
    if (spacing == AS_LINE)
        buffer_add_char(call->text, '\n');
    return true;
}

static bool to_json(struct go_call *call, int unused)
{
    (void)unused;
    json_write(call->text, go_sorted(call->arena, call->args[0]), JSON_WHOLE_FLOATS_BARE);
    return true;
}

static bool to_base64(struct go_call *call, int unused)
{
    struct value value = call->args[0];
    if (value.type != VALUE_STRING) {
        to_json(call, unused);
        value = value_string(arena_copy(call->arena, buffer_bytes(call->text)));
        call->text->len = 0;
    }
    encode_base64(call->text, value_bytes(value));
    return true;
}

static bool recode(struct go_call *call, int to_percent)
{
    if (to_percent)
        encode_percent(call->text, TEXT(0));
    return to_percent || decode_base64(call->text, TEXT(0)) ||
           error_set(call->err, ERR_INVALID, "the text is not base64");
}

enum casing { LOWER, UPPER, TITLE };

static bool change_case(struct go_call *call, int casing)
{
    unsigned char before = ' ';
    for (uint32_t i = 0; i < call->args[0].len; i++) {
        unsigned char c = (unsigned char)call->args[0].chars[i];
        bool starts_word = !isalnum(before) && before != '_' && !(before & 0x80);
        buffer_add_char(call->text, (char)(casing == LOWER                  ? tolower(c)
                                           : casing == UPPER || starts_word ? toupper(c)
                                                                            : c));
        before = c;
    }
    return true;
}

enum side { ANYWHERE, AT_START, AT_END };

static bool has_part(struct bytes text, struct bytes part, int side)
{
    return side == ANYWHERE
               ? bytes_contain(text, part)
               : bytes_start(side == AT_END ? bytes_skip(text, text.len - part.len) : text, part);
}

static bool contains(struct go_call *call, int side)
{
    call->result = value_bool(has_part(TEXT(1), TEXT(0), side));
    return true;
}

static bool trim(struct go_call *call, int side)
{
    struct bytes text = TEXT(call->count - 1), part = TEXT(0);
    if (side == ANYWHERE)
        text = bytes_trim(text);
    else if (has_part(text, part, side))
        text = side == AT_START ? bytes_skip(text, part.len) : bytes_head(text, text.len - part.len);
    call->result = value_string(text);
    return true;
}

static bool substring(struct go_call *call, int truncates)
{
    struct bytes text = TEXT(call->count - 1);
    int64_t first = call->args[0].integer, len = (int64_t)text.len;
    int64_t from = !truncates  ? first
                   : first < 0 ? len + first
                               : 0,
            to = truncates ? first : call->args[1].integer;
    call->result =
        value_string(bytes_skip(bytes_head(text, (size_t)(to < 0 ? len : to)), (size_t)MAX(from, 0)));
    return true;
}

static struct value split(struct arena *arena, struct bytes text, struct bytes separator)
{
    struct builder parts = builder_array(arena);
    for (const char *at;
         separator.len && (at = memmem(text.data, text.len, separator.data, separator.len));) {
        builder_add(&parts, value_string(bytes_head(text, (size_t)(at - text.data))));
        text = bytes_skip(text, (size_t)(at - text.data) + separator.len);
    }
    builder_add(&parts, value_string(text));
    return parts.value;
}

static bool join_with(struct go_call *call, struct value parts, struct bytes separator)
{
    EACH_ITEM(part, parts) {
        buffer_add(call->text, part == parts.items ? BYTES("") : separator);
        go_show(call->arena, call->text, *part);
        if (!fits(call))
            return false;
    }
    return true;
}

enum joining { SPLITS, JOINS, REPLACES };

static bool split_or_join(struct go_call *call, int joining)
{
    if (joining == JOINS)
        return join_with(call,
                         call->args[1].type == VALUE_ARRAY ? call->args[1] : value_array(&call->args[1], 1),
                         TEXT(0));
    if (TEXT(call->count - 1).len > 1 * MIB)
        return error_set(call->err, ERR_INVALID, "the text is over 1 MB");
    call->result = split(call->arena, TEXT(call->count - 1), TEXT(0));
    return joining == SPLITS || join_with(call, call->result, TEXT(1));
}

static bool repeat(struct go_call *call, int unused)
{
    (void)unused;
    for (int64_t i = 0; i < call->args[0].integer && TEXT(1).len && call->text->len <= GO_LONGEST_TEXT; i++)
        buffer_add(call->text, TEXT(1));
    return fits(call);
}

static bool now(struct go_call *call, int unused)
{
    (void)unused;
    buffer_add(call->text, bytes_of(clock_rfc3339(call->time).text));
    return true;
}

/* From what `now` gives, or from seconds since 1970. */
static bool read_time(struct go_call *call, struct value given, time_t *seconds, int *ms)
{
    struct tm parts = {0};
    const char *text = arena_copy(call->arena, value_bytes(given)).data,
               *rest = strptime(text, "%FT%T", &parts);
    *seconds = rest ? timegm(&parts) : go_convert(call->arena, given, 'i').integer;
    *ms = 0;
    if (rest && *rest == '.') {
        rest++;
        *ms = take_number(&rest) % 1000;
    }
    return (rest ? *rest == 'Z' : value_is_number(given)) ||
           error_set(call->err, ERR_INVALID, "expected now, or seconds since 1970");
}

static bool unix_epoch(struct go_call *call, int unused)
{
    (void)unused;
    time_t seconds;
    int ms;
    bool is_time = read_time(call, call->args[0], &seconds, &ms);
    encode_int(call->text, seconds);
    return is_time;
}

/* Appends what the start of the layout stands for, and returns how much of it that was. */
static size_t add_date_part(struct buffer *out, struct bytes layout, const struct tm *time, int ms)
{
    static const char *const parts[][2] = {
        {"January", "%B"}, {"Jan", "%b"}, {"Monday", "%A"}, {"Mon", "%a"}, {"MST", "%Z"}, {"2006", "%Y"},
        {"-0700", "%z"},   {"01", "%m"},  {"02", "%d"},     {"03", "%I"},  {"04", "%M"},  {"05", "%S"},
        {"06", "%y"},      {"15", "%H"},  {"_2", "%e"},     {"PM", "%p"},  {"pm", "%P"},  {"1", "%-m"},
        {"2", "%-d"},      {"3", "%-I"},  {"4", "%-M"},     {"5", "%-S"},
    };
    if (bytes_start(layout, BYTES(".000"))) {
        buffer_printf(out, ".%03d", ms);
        return strlen(".000");
    }
    if (bytes_start(layout, BYTES("Z07:00")) || bytes_start(layout, BYTES("-07:00"))) {
        long minutes = labs(time->tm_gmtoff) / 60;
        if (layout.data[0] == 'Z' && !minutes)
            buffer_add_char(out, 'Z');
        else
            buffer_printf(out, "%c%02ld:%02ld", time->tm_gmtoff < 0 ? '-' : '+', minutes / 60, minutes % 60);
        return strlen("Z07:00");
    }
    for (size_t i = 0; i < ARRAY_LEN(parts); i++)
        if (bytes_start(layout, bytes_of(parts[i][0]))) {
            out->len += strftime(buffer_room(out, 64), 64, parts[i][1], time);
            return strlen(parts[i][0]);
        }
    buffer_add_char(out, layout.data[0]);
    return 1;
}

static bool date(struct go_call *call, int unused)
{
    (void)unused;
    time_t seconds;
    int ms;
    struct tm time;
    if (!read_time(call, call->args[1], &seconds, &ms))
        return false;
    if (!localtime_r(&seconds, &time) || TEXT(0).len > WIDEST)
        return error_set(call->err, ERR_INVALID, "the time or its layout is too large");
    for (struct bytes layout = TEXT(0); layout.len;)
        layout = bytes_skip(layout, add_date_part(call->text, layout, &time, ms));
    return true;
}

const struct go_function go_text_functions[] = {
    {"printf", "sa*", print_formatted, 0, GO_WRITES},
    {"print", "a*", print_all, BETWEEN_OTHERS, GO_WRITES},
    {"println", "a*", print_all, AS_LINE, GO_WRITES},
    {"cat", "s*", print_all, ALWAYS, GO_WRITES},
    {"quote", "s*", print_all, QUOTED, GO_WRITES},
    {"squote", "s*", print_all, SINGLE_QUOTED, GO_WRITES},
    {"json", "a", to_json, 0, GO_WRITES},
    {"toJson", "a", to_json, 0, GO_WRITES},
    {"toRawJson", "a", to_json, 0, GO_WRITES},
    {"base64", "a", to_base64, 0, GO_WRITES},
    {"b64enc", "s", to_base64, 0, GO_WRITES},
    {"b64dec", "s", recode, false, GO_WRITES},
    {"urlquery", "s", recode, true, GO_WRITES},
    {"lower", "s", change_case, LOWER, GO_WRITES},
    {"upper", "s", change_case, UPPER, GO_WRITES},
    {"title", "s", change_case, TITLE, GO_WRITES},
    {"contains", "ss", contains, ANYWHERE},
    {"hasPrefix", "ss", contains, AT_START},
    {"hasSuffix", "ss", contains, AT_END},
    {"trim", "s", trim, ANYWHERE},
    {"trimPrefix", "ss", trim, AT_START},
    {"trimSuffix", "ss", trim, AT_END},
    {"substr", "iis", substring, false},
    {"trunc", "is", substring, true},
    {"splitList", "ss", split_or_join, SPLITS},
    {"join", "sa", split_or_join, JOINS, GO_WRITES},
    {"replace", "sss", split_or_join, REPLACES, GO_WRITES},
    {"repeat", "is", repeat, 0, GO_WRITES},
    {"now", "", now, 0, GO_WRITES},
    {"unixEpoch", "a", unix_epoch, 0, GO_WRITES},
    {"date", "sa", date, 0, GO_WRITES},
    {0},
};
