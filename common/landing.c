#include "common/landing.h"

#include "common/encode.h"
#include "common/json.h"
#include "common/line_protocol.h"
#include "common/template.h"

/* Text that is nearly JSON, say with a trailing comma, is still meant as JSON. */
static bool starts_as_json(struct bytes text)
{
    size_t len = 0;
    while (len < text.len && text.data[len] && strchr("{[, \t\r\n", text.data[len]))
        len++;
    return len && len < text.len && text.data[0] != ',' && text.data[len] == '"';
}

bool landing_is_json(struct bytes sample)
{
    SCOPED(arena) scratch = {0};
    struct bytes whole = bytes_trim(sample), lines = whole;
    struct value parsed;
    struct error ignored;
    bool parses = json_parse(&scratch, whole, &parsed, &ignored) ||
                  json_parse(&scratch, bytes_cut(&lines, '\n'), &parsed, &ignored);
    return starts_as_json(whole) || (parses && parsed.type >= VALUE_STRING);
}

enum landing landing_after(struct bytes literal, enum landing before)
{
    bool in_string = before == IN_JSON_STRING || before == IN_LINE_STRING;
    for (size_t i = 0; i < literal.len; i++) {
        if (literal.data[i] == '\\')
            i++;
        else if (literal.data[i] == '"')
            in_string = !in_string;
    }
    if (before == IN_LINE || before == IN_LINE_STRING)
        return in_string ? IN_LINE_STRING : IN_LINE;
    return in_string ? IN_JSON_STRING : AS_JSON_VALUE;
}

static void escape_markup(struct buffer *out, struct bytes text)
{
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] && strchr("<>&\"'", text.data[i]))
            buffer_printf(out, "&#%d;", text.data[i]);
        else
            buffer_add_char(out, text.data[i]);
    }
}

static bool breaks_line(struct bytes text)
{
    return bytes_contain(text, BYTES("\r")) || bytes_contain(text, BYTES("\n")) ||
           bytes_contain(text, BYTES("\0"));
}

bool landing_write(enum landing landing, struct arena *arena, struct value value, struct bytes source,
                   struct buffer *out, struct error *err)
{
    if (landing == AS_TEXT) {
        template_show(out, value);
        return true;
    }
    if (landing == AS_JSON_VALUE) {
        template_show_json(arena, out, value);
        return true;
    }
    if (landing == AS_EXACT_JSON) {
        json_write(out, value, JSON_PLAIN);
        return true;
    }
    struct bytes text = value.type == VALUE_STRING ? value_bytes(value) : json_text(arena, value);
    if (landing == IN_LINE || landing == IN_LINE_STRING)
        return line_escape(out, text, landing == IN_LINE_STRING, source, err);
    if (landing == IN_JSON_STRING)
        json_escape(out, text);
    else if (landing == IN_URL)
        encode_percent(out, text);
    else if (landing == IN_MARKUP)
        escape_markup(out, text);
    else if (breaks_line(text))
        return error_set(err, ERR_INVALID, "%.*s holds a line break or NUL, which a header cannot",
                         SHOW(source));
    else
        buffer_add(out, text);
    return true;
}

bool landing_check(enum landing landing, struct bytes output, struct error *err)
{
    if (landing != IN_URL)
        return true;
    for (struct bytes path = bytes_cut(&output, '?'); path.data;) {
        struct bytes segment = bytes_cut(&path, '/');
        if (bytes_is(segment, ".") || bytes_is(segment, ".."))
            return error_set(err, ERR_INVALID, "a value makes a \".\" or \"..\" segment in the URL");
    }
    return true;
}
