#include "common/line_protocol.h"

#include <math.h>

#include "common/encode.h"
#include "common/json.h"

enum { NAME_SHOWN = 64 };

const char *const precision_names[] = {"ms", "ns", "us", "s", NULL};

static bool refuse(struct line *line, const char *what, struct bytes key, const char *fault,
                   struct error *err)
{
    SCOPED(buffer) name = {0};
    json_escape(&name, bytes_head_of_text(key, NAME_SHOWN));
    line->out->len = line->start;
    return error_set(err, ERR_INVALID, "%s \"%s\" %s", what, buffer_text(&name), fault);
}

enum { IN_MEASUREMENT = 1, IN_TAG = 2, IN_STRING = 4, BREAKS = 8, BACKSLASH = 16, WIDE = 32 };

/* Where each character has to be escaped, or what else there is to know of it. */
static const uint8_t classes[256] = {
    [','] = IN_MEASUREMENT | IN_TAG,
    [' '] = IN_MEASUREMENT | IN_TAG,
    ['='] = IN_TAG,
    ['"'] = IN_STRING,
    ['\\'] = IN_STRING | BACKSLASH,
    ['\n'] = BREAKS,
    ['\r'] = BREAKS,
    ['\0'] = BREAKS,
    [0x80 ... 0xff] = WIDE,
};

/* Outside a string, servers differ on whether a backslash can be escaped. */
static bool has_doubtful_backslash(struct bytes text)
{
    for (size_t i = 0; i < text.len; i++)
        if (text.data[i] == '\\' && (i + 1 == text.len || strchr(", =\"", text.data[i + 1])))
            return true;
    return false;
}

/* Each of these appends, and returns what is wrong with its input or NULL. */
static const char *add_escaped(struct buffer *out, struct bytes text, unsigned place)
{
    char *room = buffer_room(out, 2 * text.len), *next = room;
    unsigned seen = 0;
    for (size_t i = 0; i < text.len; i++) {
        unsigned class = classes[(uint8_t)text.data[i]];
        seen |= class;
        if (class & place)
            *next++ = '\\';
        *next++ = text.data[i];
    }
    out->len += (size_t)(next - room);
    if (seen & BREAKS)
        return "holds a line break or NUL, which line protocol cannot carry";
    if (seen & BACKSLASH && place != IN_STRING && has_doubtful_backslash(text))
        return "has a backslash at its end or before one of , = \" and space, which line protocol cannot "
               "carry";
    return seen & WIDE && !bytes_are_utf8(text) ? "is not UTF-8 text" : NULL;
}

static const char *add_text(struct buffer *out, struct value value, unsigned place)
{
    if (value.type == VALUE_STRING)
        return add_escaped(out, value_bytes(value), place);
    SCOPED(buffer) json = {0};
    json_write(&json, value, JSON_WHOLE_FLOATS_BARE);
    return add_escaped(out, buffer_bytes(&json), place);
}

static const char *add_key(struct buffer *out, char separator, struct bytes key)
{
    buffer_add_char(out, separator);
    const char *fault = key.len ? add_escaped(out, key, IN_TAG) : "has no name";
    buffer_add_char(out, '=');
    return fault;
}

static const char *add_number(struct buffer *out, struct value value, enum line_type type)
{
    if (value.type == VALUE_STRING && !decode_number(value_bytes(value), &value))
        return "is not a number";
    if (!value_is_number(value) || (value.type == VALUE_FLOAT && !isfinite(value.real)))
        return "is not a number";
    if (value.type == VALUE_FLOAT && type != LINE_FLOAT) {
        if (value.real != trunc(value.real) || fabs(value.real) >= 0x1p63)
            return "is not a whole number of 64 bits";
        value = value_int((int64_t)value.real);
    }
    if (type == LINE_INTEGER ? value.type == VALUE_UINT
                             : type == LINE_UNSIGNED && value.type == VALUE_INT && value.integer < 0)
        return "is out of its type's range";
    json_write(out, value, JSON_WHOLE_FLOATS_BARE);
    if (type != LINE_FLOAT)
        buffer_add_char(out, type == LINE_INTEGER ? 'i' : 'u');
    return NULL;
}

static const char *add_boolean(struct buffer *out, struct value value)
{
    bool is_true = value_is_true(value) || bytes_is_nocase(value_bytes(value), "true");
    buffer_add(out, is_true ? BYTES("true") : BYTES("false"));
    return is_true || value.type == VALUE_BOOL || bytes_is_nocase(value_bytes(value), "false")
               ? NULL
               : "is neither true nor false";
}

static const char *add_value(struct buffer *out, struct value value, enum line_type type)
{
    if (type == LINE_AS_IS)
        type = value_is_number(value) ? LINE_FLOAT : value.type == VALUE_BOOL ? LINE_BOOLEAN : LINE_STRING;
    if (type != LINE_STRING)
        return type == LINE_BOOLEAN ? add_boolean(out, value) : add_number(out, value, type);
    buffer_add_char(out, '"');
    const char *fault = add_text(out, value, IN_STRING);
    buffer_add_char(out, '"');
    return fault;
}

bool line_begin(struct line *line, struct buffer *out, struct bytes measurement, struct error *err)
{
    *line = (struct line){out, out->len};
    const char *fault = !measurement.len ? "is empty"
                        : measurement.data[0] == '#' || measurement.data[0] == '\t'
                            ? "starts with # or a tab, which servers skip"
                            : add_escaped(out, measurement, IN_MEASUREMENT);
    return !fault || refuse(line, "measurement", measurement, fault, err);
}

bool line_tag(struct line *line, struct bytes key, struct value value, struct error *err)
{
    if (!value_is_set(value) || (value.type == VALUE_STRING && !value.len))
        return true;
    const char *fault = add_key(line->out, ',', key) ?: add_text(line->out, value, IN_TAG);
    return !fault || refuse(line, "tag", key, fault, err);
}

bool line_field(struct line *line, struct bytes key, struct value value, enum line_type type,
                struct error *err)
{
    if (!value_is_set(value))
        return true;
    const char *fault = key.len && memchr(key.data, '"', key.len)
                            ? "has a quote in its name, which line protocol cannot carry"
                            : add_key(line->out, line->has_fields ? ',' : ' ', key)
                                  ?: add_value(line->out, value, type);
    line->has_fields = true;
    return !fault || refuse(line, "field", key, fault, err);
}

bool line_end(struct line *line, int64_t time_ns, struct error *err)
{
    if (!line->has_fields) {
        line->out->len = line->start;
        return error_set(err, ERR_INVALID, "none of the point's fields has a value");
    }
    buffer_add_char(line->out, ' ');
    encode_int(line->out, time_ns);
    buffer_add_char(line->out, '\n');
    return true;
}

bool line_time(struct value time, enum precision unit, int64_t *ns, struct error *err)
{
    static const int64_t lengths[] = {
        [PRECISION_MS] = 1000000, [PRECISION_NS] = 1, [PRECISION_US] = 1000, [PRECISION_S] = 1000000000};
    if (time.type == VALUE_STRING ? !decode_number(value_bytes(time), &time) : !value_is_number(time))
        return error_set(err, ERR_INVALID, "the point's time is not a number of %s since 1970",
                         precision_names[unit]);
    int64_t fraction = 0;
    if (time.type == VALUE_FLOAT && fabs(time.real) < 0x1p63) {
        fraction = llround((time.real - floor(time.real)) * (double)lengths[unit]);
        time = value_int((int64_t)floor(time.real));
    }
    return (time.type == VALUE_INT && !__builtin_mul_overflow(time.integer, lengths[unit], ns) &&
            !__builtin_add_overflow(*ns, fraction, ns)) ||
           error_set(err, ERR_INVALID,
                     "the point's time, read as %s, is not between 1678 and 2262; check precision",
                     precision_names[unit]);
}

int64_t line_next_time(int64_t ns)
{
    enum { STRIDE = 414213 };
    return ns - ns % NS_IN_MS + (ns % NS_IN_MS + STRIDE) % NS_IN_MS;
}

bool line_escape(struct buffer *out, struct bytes text, bool in_string, struct bytes source,
                 struct error *err)
{
    struct line line = {out, out->len};
    const char *fault = !in_string && (bytes_start(text, BYTES("\"")) || bytes_start(text, BYTES("#")))
                            ? "starts with a quote or #; a string's quotes belong in the template"
                            : add_escaped(out, text, in_string ? IN_STRING : IN_TAG);
    return !fault || refuse(&line, "value", source, fault, err);
}
