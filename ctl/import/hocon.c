#include "ctl/import/hocon.h"

#include "common/json.h"

enum { MAX_DEPTH = 32, MAX_PATH_LEN = 1024 };

struct parser {
    struct plan *plan;
    struct entries *entries;
    const struct line *line;
    const char *next; /* in that line */
    unsigned depth, items;
};

#define FAIL(parser, ...) plan_fail((parser)->plan, (parser)->line->at, __VA_ARGS__)

void entries_release(struct entries *entries)
{
    free(entries->all.items);
}

static bool starts_comment(const char *text)
{
    return *text == '#' || has_prefix(text, "//");
}

/* Moves on to the next character that means something, and returns it; NUL at the end of the file. */
static char peek(struct parser *parser, const char *skipped)
{
    for (;;) {
        parser->next += strspn(parser->next, skipped);
        if (*parser->next && !starts_comment(parser->next))
            return *parser->next;
        if (!parser->line->next)
            return '\0';
        parser->line = parser->line->next;
        parser->next = parser->line->text;
    }
}

static bool read_quoted(struct parser *parser, const char **text)
{
    const char *start = parser->next, *end = start + 1;
    while (*end && *end != '"')
        end += *end == '\\' && end[1] ? 2 : 1;
    struct value string;
    if (!*end || end[1] == '"' ||
        !json_parse(&parser->plan->arena, (struct bytes){start, (size_t)(end + 1 - start)}, &string,
                    &parser->plan->err) ||
        strlen(string.chars) != string.len)
        return FAIL(parser, "expected a string as in JSON, that ends on this line");
    parser->next = end + 1;
    *text = string.chars;
    return true;
}

static bool read_bare(struct parser *parser, const char **text)
{
    const char *start = parser->next, *end = start;
    while (*end && !strchr(",{}[]\"=", *end) && !starts_comment(end))
        end++;
    if (end == start)
        return FAIL(parser, "expected a value");
    if (starts_comment(end) ? !strchr(BLANKS, end[-1]) : *end && !strchr(",}]", *end))
        return FAIL(parser, "cannot tell where the value ends; put it in quotes");
    parser->next = end;
    *text = arena_copy(&parser->plan->arena, bytes_trim((struct bytes){start, (size_t)(end - start)})).data;
    return true;
}

/* Adds the key's parts to *path. */
static bool read_key(struct parser *parser, const char **path)
{
    struct arena *arena = &parser->plan->arena;
    do {
        struct bytes bare = {parser->next, strcspn(parser->next, BLANKS ".=:,{}[]<>\"#")};
        const char *part = arena_copy(arena, bare).data;
        parser->next += bare.len;
        if (!bare.len && *parser->next != '"')
            return FAIL(parser, "expected the name of a setting");
        if (!bare.len && !read_quoted(parser, &part))
            return false;
        *path = **path ? arena_printf(arena, "%s.%s", *path, part) : part;
        if (strlen(*path) > MAX_PATH_LEN)
            return FAIL(parser, "the name is longer than %d bytes", MAX_PATH_LEN);
    } while (*parser->next == '.' && parser->next++);
    return true;
}

static bool read_value(struct parser *parser, const char *path, unsigned item);

static bool read_member(struct parser *parser, const char *path, unsigned item)
{
    const struct line *line = parser->line;
    bool is_include = has_prefix(parser->next, "include \"");
    if (!read_key(parser, &path))
        return false;
    char sign = peek(parser, BLANKS);
    if (is_include)
        return read_value(parser, path, item);
    if (sign != '=' && sign != ':' && sign != '{')
        return plan_fail(parser->plan, line->at, "expected \"=\" or \"{\" after %s", path);
    parser->next += sign != '{';
    char first = peek(parser, BLANKS);
    if (parser->line != line && first != '{' && first != '[')
        return plan_fail(parser->plan, line->at, "%s has no value", path);
    return read_value(parser, path, item);
}

/* Reads members or items up to `end`, which is NUL for the file itself. */
static bool read_group(struct parser *parser, const char *path, unsigned item, char end)
{
    const char *opened = parser->line->at;
    if (++parser->depth > MAX_DEPTH)
        return FAIL(parser, "this is nested deeper than %d levels", MAX_DEPTH);
    for (char next; (next = peek(parser, BLANKS ",")) != end;) {
        if (!next)
            return plan_fail(parser->plan, opened, "the \"%c\" for this line is missing", end);
        if (end == ']' ? !read_value(parser, path, ++parser->items) : !read_member(parser, path, item))
            return false;
    }
    parser->next += end != '\0';
    parser->depth--;
    return true;
}

static bool read_value(struct parser *parser, const char *path, unsigned item)
{
    struct entry entry = {parser->line->at, path, .item = item};
    char first = *parser->next;
    if (first != '{' && first != '[' && !(first == '"' ? read_quoted : read_bare)(parser, &entry.text))
        return false;
    if (first != '{')
        VECTOR_ADD(&parser->entries->all, entry);
    if (entry.text)
        return true;
    parser->next++;
    return read_group(parser, path, item, first == '{' ? '}' : ']');
}

bool hocon_read(struct plan *plan, const struct line *lines, struct entries *entries)
{
    if (!lines)
        return true;
    struct parser parser = {plan, entries, lines, lines->text};
    return (peek(&parser, BLANKS) != '{' || read_value(&parser, "", 0)) && read_group(&parser, "", 0, '\0');
}
