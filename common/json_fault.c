#include "common/json_fault.h"

#include "common/json.h"

/* Each skip_ function moves *rest past what it names, or stops at the fault and returns false. */

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

static void skip_space(struct bytes *rest)
{
    while (rest->len && is_one_of(rest->data[0], " \t\r\n"))
        *rest = bytes_skip(*rest, 1);
}

static bool comes_next(struct bytes *rest, char c)
{
    skip_space(rest);
    return rest->len && rest->data[0] == c;
}

static bool skip_char(struct bytes *rest, char c)
{
    if (!comes_next(rest, c))
        return false;
    *rest = bytes_skip(*rest, 1);
    return true;
}

/* The parser itself judges strings, numbers and words, so the two cannot disagree. */
static bool skip_scalar(struct bytes *rest)
{
    size_t len = 0;
    if (comes_next(rest, '"')) {
        for (len = 1; len < rest->len && rest->data[len] != '"'; len++)
            len += rest->data[len] == '\\';
        len++;
    } else {
        while (len < rest->len && !is_one_of(rest->data[len], " \t\r\n,:[]{}\""))
            len++;
    }
    SCOPED(arena) scratch = {0};
    struct value value;
    struct error err;
    if (!json_parse(&scratch, bytes_head(*rest, len), &value, &err))
        return false;
    *rest = bytes_skip(*rest, len);
    return true;
}

static bool skip_value(struct bytes *rest, int depth)
{
    if (depth > VALUE_MAX_DEPTH)
        return false;
    bool is_object = skip_char(rest, '{');
    if (!is_object && !skip_char(rest, '['))
        return skip_scalar(rest);
    char closing = is_object ? '}' : ']';
    if (skip_char(rest, closing))
        return true;
    do {
        if (is_object && !(comes_next(rest, '"') && skip_scalar(rest) && skip_char(rest, ':')))
            return false;
        if (!skip_value(rest, depth + 1))
            return false;
    } while (skip_char(rest, ','));
    return skip_char(rest, closing);
}

struct text_position json_fault(struct bytes text)
{
    if (bytes_start(text, BYTES("\xef\xbb\xbf")))
        text = bytes_skip(text, 3);
    struct bytes rest = text;
    skip_value(&rest, 0);
    skip_space(&rest);

    struct text_position at = {1, 1};
    for (size_t i = 0; i < text.len - rest.len; i++) {
        at.line += text.data[i] == '\n';
        at.column = text.data[i] == '\n' ? 1 : at.column + 1;
    }
    return at;
}
