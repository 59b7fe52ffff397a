#include "common/line_template.h"

#include <ctype.h>

#include "common/encode.h"
#include "common/json.h"

/* A name or a value: a template, or else fixed. */
struct piece {
    const struct template *template;
    struct value fixed;
};

struct entry {
    struct piece key, value;
    enum line_type type;
    bool spreads;
    struct entry *next;
};

struct line_template {
    struct piece measurement, time;
    struct entry *tags, *fields;
    bool names_arrival; /* its time is ${timestamp} */
    struct line_template *next;
};

struct parser {
    struct arena *arena;
    struct bytes rest;
    bool has_placeholders;
    struct error *err;
};

static bool take(struct parser *parser, char c)
{
    bool found = parser->rest.len && parser->rest.data[0] == c;
    parser->rest = bytes_skip(parser->rest, found);
    return found;
}

static bool expected(const struct parser *parser, const char *what)
{
    return error_set(parser->err, ERR_INVALID, "expected %s %s%.*s", what,
                     parser->rest.len ? "at: " : "at the end", SHOW(bytes_head_of_text(parser->rest, 40)));
}

static bool is_among(char c, const char *set)
{
    return c && strchr(set, c);
}

static size_t placeholder_length(const struct parser *parser, struct bytes text)
{
    const char *end =
        parser->has_placeholders && bytes_start(text, BYTES("${")) ? memchr(text.data, '}', text.len) : NULL;
    return end ? (size_t)(end - text.data) + 1 : 0;
}

/* Up to the first of `stops` that is neither escaped nor in a placeholder. */
static struct bytes take_text(struct parser *parser, const char *stops, const char *escapable)
{
    SCOPED(buffer) text = {0};
    struct bytes rest = parser->rest;
    while (rest.len && !is_among(rest.data[0], stops)) {
        size_t len = placeholder_length(parser, rest) ?: 1;
        rest = bytes_skip(rest, rest.len > 1 && rest.data[0] == '\\' && is_among(rest.data[1], escapable));
        buffer_add(&text, bytes_head(rest, len));
        rest = bytes_skip(rest, len);
    }
    parser->rest = rest;
    return arena_copy(parser->arena, buffer_bytes(&text));
}

static struct bytes take_name(struct parser *parser, const char *stops)
{
    return take_text(parser, stops, ", =");
}

static bool make_piece(struct parser *parser, struct bytes text, struct piece *out)
{
    *out = (struct piece){.fixed = value_string(text)};
    return !parser->has_placeholders || !bytes_contain(text, BYTES("${")) ||
           (out->template = template_compile(parser->arena, text, PLACE_TEXT, MISSING_FAILS, parser->err));
}

static bool parse_tag(struct parser *parser, struct entry *tag)
{
    struct bytes key = take_name(parser, ", =\r\n");
    if (!key.len || !take(parser, '='))
        return expected(parser, "a tag as name=value");
    return make_piece(parser, key, &tag->key) && make_piece(parser, take_name(parser, ", \r\n"), &tag->value);
}

static bool parse_constant(struct parser *parser, struct bytes text, struct entry *field)
{
    bool is_true = bytes_is_nocase(text, "t") || bytes_is_nocase(text, "true");
    if (field->type == LINE_AS_IS &&
        (is_true || bytes_is_nocase(text, "f") || bytes_is_nocase(text, "false")))
        field->value.fixed = value_bool(is_true);
    else if (!decode_number(text, &field->value.fixed))
        return error_set(parser->err, ERR_INVALID,
                         "the value \"%.*s\" is no number or boolean; a string needs double quotes",
                         SHOW(bytes_head_of_text(text, 40)));
    return true;
}

static bool parse_value(struct parser *parser, struct entry *field)
{
    if (take(parser, '"')) {
        field->type = LINE_STRING;
        return make_piece(parser, take_text(parser, "\"", "\"\\"), &field->value) &&
               (take(parser, '"') || expected(parser, "a closing quote"));
    }
    struct bytes text = take_name(parser, ", \r\n");
    const char *end = text.data + text.len;
    if (text.len > 1 && is_among(end[-1], "iu") && (end[-2] == '}' || isdigit((unsigned char)end[-2]))) {
        field->type = end[-1] == 'i' ? LINE_INTEGER : LINE_UNSIGNED;
        text.len--;
    }
    return make_piece(parser, text, &field->value) &&
           (field->value.template || parse_constant(parser, text, field));
}

static bool parse_field(struct parser *parser, struct entry *field)
{
    struct bytes key = take_name(parser, ", =\r\n");
    if (key.len && take(parser, '='))
        return make_piece(parser, key, &field->key) && parse_value(parser, field);
    field->spreads = key.len && placeholder_length(parser, key) == key.len;
    return field->spreads ? make_piece(parser, key, &field->value)
                          : expected(parser, "a field as name=value");
}

static bool take_spaces(struct parser *parser)
{
    size_t before = parser->rest.len;
    while (take(parser, ' '))
        continue;
    return parser->rest.len < before;
}

static bool parse_time(struct parser *parser, struct line_template *line)
{
    struct bytes text = take_spaces(parser) ? take_name(parser, " \r\n") : BYTES("");
    line->names_arrival = bytes_is(text, "${timestamp}") || bytes_is(text, "${.timestamp}");
    if (text.len && !make_piece(parser, text, &line->time))
        return false;
    if (text.len && !line->time.template && !decode_number(text, &line->time.fixed))
        return error_set(parser->err, ERR_INVALID, "the time \"%.*s\" is not a number",
                         SHOW(bytes_head_of_text(text, 40)));
    take_spaces(parser);
    take(parser, '\r');
    return !parser->rest.len || take(parser, '\n') || expected(parser, "the end of the line");
}

static bool parse_line(struct parser *parser, struct line_template *line)
{
    if (!make_piece(parser, take_name(parser, ", \r\n"), &line->measurement))
        return false;
    if (!line->measurement.fixed.len)
        return expected(parser, "a measurement");
    for (struct entry **last = &line->tags; take(parser, ','); last = &(*last)->next)
        if (!parse_tag(parser, *last = ARENA_NEW(parser->arena, entry)))
            return false;
    if (!take_spaces(parser))
        return expected(parser, "a space and then fields");
    for (struct entry **last = &line->fields; last == &line->fields || take(parser, ',');
         last = &(*last)->next)
        if (!parse_field(parser, *last = ARENA_NEW(parser->arena, entry)))
            return false;
    return parse_time(parser, line);
}

static const struct line_template *parse(struct parser *parser)
{
    struct line_template *first = NULL, **last = &first;
    while ((parser->rest = bytes_trim(parser->rest)).len) {
        if (take(parser, '#')) {
            bytes_cut(&parser->rest, '\n');
            continue;
        }
        if (!parse_line(parser, *last = ARENA_NEW(parser->arena, line_template)))
            return NULL;
        last = &(*last)->next;
    }
    if (!first)
        expected(parser, "a point");
    return first;
}

const struct line_template *line_template_compile(struct arena *arena, struct bytes text, struct error *err)
{
    return parse(&(struct parser){arena, text, true, err});
}

static struct value value_of(const struct piece *piece, const struct scope *scope)
{
    return piece->template ? template_value(piece->template, scope) : piece->fixed;
}

static bool name_of(const struct piece *piece, const struct scope *scope, struct bytes *out,
                    struct error *err)
{
    *out = value_bytes(piece->fixed);
    return !piece->template || template_text(piece->template, scope, out, err);
}

bool line_spread(struct line *line, struct value columns, struct error *err)
{
    EACH_MEMBER(column, columns)
        if (!line_field(line, column->key, column->value, LINE_AS_IS, err))
            return false;
    return columns.type == VALUE_OBJECT || line_field(line, BYTES("value"), columns, LINE_AS_IS, err);
}

static bool add_field(struct line *line, const struct entry *field, const struct scope *scope,
                      struct error *err)
{
    struct value value = value_of(&field->value, scope), parsed;
    struct bytes key;
    struct error not_json;
    if (field->spreads) {
        bool is_json =
            value.type == VALUE_STRING && json_parse(scope->arena, value_bytes(value), &parsed, &not_json);
        return line_spread(line, is_json ? parsed : value, err);
    }
    if (field->type == LINE_AS_IS && value.type == VALUE_STRING && decode_number(value_bytes(value), &parsed))
        value = parsed;
    return name_of(&field->key, scope, &key, err) && line_field(line, key, value, field->type, err);
}

static bool time_of(const struct line_template *template, const struct scope *scope, struct line_clock clock,
                    int64_t *ns, struct error *err)
{
    struct value time =
        template->names_arrival ? value_get(scope->row, "timestamp") : value_of(&template->time, scope);
    *ns = clock.usual_ns;
    /* A rule that selects the message's timestamp has not given the row a time of its own. */
    bool is_arrival = template->names_arrival && time.type == VALUE_INT && time.integer == *ns / NS_IN_MS;
    return !value_is_set(time) || is_arrival || line_time(time, clock.unit, ns, err);
}

static bool render_line(const struct line_template *template, const struct scope *scope,
                        struct line_clock clock, struct buffer *out, struct error *err)
{
    struct line line;
    struct bytes name;
    int64_t time;
    if (!time_of(template, scope, clock, &time, err) || !name_of(&template->measurement, scope, &name, err) ||
        !line_begin(&line, out, name, err))
        return false;
    for (const struct entry *tag = template->tags; tag; tag = tag->next)
        if (!name_of(&tag->key, scope, &name, err) ||
            !line_tag(&line, name, value_of(&tag->value, scope), err))
            return false;
    for (const struct entry *field = template->fields; field; field = field->next)
        if (!add_field(&line, field, scope, err))
            return false;
    return line_end(&line, time, err);
}

bool line_template_render(const struct line_template *template, const struct scope *scope,
                          struct line_clock clock, struct buffer *out, struct error *err)
{
    for (; template; template = template->next)
        if (!render_line(template, scope, clock, out, err))
            return false;
    return true;
}

bool lines_rewrite(struct arena *arena, struct bytes text, struct line_clock clock, struct buffer *out,
                   struct error *err)
{
    const struct line_template *lines = parse(&(struct parser){arena, text, false, err});
    if (!lines)
        return error_prefix(err, "not line protocol");
    for (; lines; lines = lines->next, clock.usual_ns = line_next_time(clock.usual_ns))
        if (!render_line(lines, &(struct scope){arena}, clock, out, err))
            return false;
    return true;
}
