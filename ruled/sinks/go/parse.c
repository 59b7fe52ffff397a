#include <ctype.h>

#include "common/encode.h"
#include "common/json.h"
#include "common/template.h"
#include "ruled/sinks/go/tree.h"

enum { DEEPEST = 64 };

struct parser {
    struct arena *arena;
    struct go_template *template;
    struct bytes rest;
    struct bytes variables[GO_MOST_VARIABLES]; /* those in scope; a variable's place is its slot */
    size_t variable_count;
    int depth, loops;
    struct buffer sample; /* for landing_is_json() */
    struct error *err;
};

#define FAIL(parser, ...) error_set((parser)->err, ERR_INVALID, __VA_ARGS__)

static void skip_space(struct parser *parser)
{
    while (parser->rest.len && isspace((unsigned char)parser->rest.data[0]))
        parser->rest = bytes_skip(parser->rest, 1);
}

static bool sees(const struct parser *parser, const char *text)
{
    return bytes_start(parser->rest, bytes_of(text));
}

static bool take(struct parser *parser, const char *text)
{
    bool found = sees(parser, text);
    parser->rest = bytes_skip(parser->rest, found ? strlen(text) : 0);
    return found;
}

static bool take_mark(struct parser *parser, const char *text)
{
    skip_space(parser);
    return take(parser, text);
}

/* Letters, digits and `others`. */
static struct bytes take_run(struct parser *parser, const char *others)
{
    size_t len = 0;
    for (char c; len < parser->rest.len && (c = parser->rest.data[len]); len++)
        if (!isalnum((unsigned char)c) && !(c & 0x80) && !strchr(others, c))
            break;
    struct bytes run = bytes_head(parser->rest, len);
    parser->rest = bytes_skip(parser->rest, len);
    return run;
}

static bool take_word(struct parser *parser, const char *word)
{
    skip_space(parser);
    struct bytes before = parser->rest;
    bool found = bytes_is(take_run(parser, "_"), word);
    if (!found)
        parser->rest = before;
    return found;
}

static bool expected(struct parser *parser, const char *what)
{
    return parser->rest.len
               ? FAIL(parser, "expected %s at \"%.*s\"", what, SHOW(bytes_head(parser->rest, 24)))
               : FAIL(parser, "expected %s before the end", what);
}

static bool close_action(struct parser *parser)
{
    if (!take_mark(parser, "-}}"))
        return take(parser, "}}") || expected(parser, "}}");
    skip_space(parser);
    return true;
}

static bool go_deeper(struct parser *parser)
{
    return ++parser->depth <= DEEPEST || FAIL(parser, "it is nested more than %d deep", DEEPEST);
}

static bool parse_string(struct parser *parser, struct value *out)
{
    if (take(parser, "`")) {
        *out = value_string(bytes_cut(&parser->rest, '`'));
        return parser->rest.data || expected(parser, "`");
    }
    size_t len = 1;
    while (len < parser->rest.len && parser->rest.data[len] != '"')
        len += parser->rest.data[len] == '\\' ? 2 : 1;
    if (!json_parse(parser->arena, bytes_head(parser->rest, len + 1), out, parser->err))
        return expected(parser, "a closed string, with the escapes of JSON,");
    parser->rest = bytes_skip(parser->rest, len + 1);
    return true;
}

static bool find_variable(struct parser *parser, struct bytes name, size_t *slot)
{
    for (*slot = parser->variable_count; (*slot)--;)
        if (bytes_equal(parser->variables[*slot], name))
            return true;
    return FAIL(parser, "$%.*s is not defined", SHOW(name));
}

static bool parse_word(struct parser *parser, struct go_expr *expr)
{
    struct bytes word = take_run(parser, "_");
    if (!word.len)
        return expected(parser, "a value");
    if (bytes_is(word, "true") || bytes_is(word, "false") || bytes_is(word, "nil")) {
        expr->literal = bytes_is(word, "nil") ? NULL_VALUE : value_bool(bytes_is(word, "true"));
        return true;
    }
    expr->type = GO_CALL;
    expr->function = go_function_find(word);
    return expr->function || FAIL(parser, "there is no function \"%.*s\"", SHOW(word));
}

static bool check_count(struct parser *parser, const struct go_expr *expr)
{
    if (expr->type != GO_CALL)
        return true;
    size_t letters = strlen(expr->function->takes);
    bool is_open = strchr(expr->function->takes, '*');
    size_t least = is_open ? letters - 2 : letters;
    return expr->arg_count == least || (is_open && expr->arg_count > least) ||
           FAIL(parser, "%s takes %s%zu arguments, not %zu", expr->function->name, is_open ? "at least " : "",
                least, expr->arg_count);
}

static bool parse_pipeline(struct parser *parser, struct go_expr **out);

static bool parse_operand(struct parser *parser, struct go_expr **out)
{
    struct go_expr *expr = *out = ARENA_NEW(parser->arena, go_expr);
    if (sees(parser, "\"") || sees(parser, "`"))
        return parse_string(parser, &expr->literal);
    if (parser->rest.len &&
        (isdigit((unsigned char)parser->rest.data[0]) || sees(parser, "-") || sees(parser, "+")))
        return decode_number(take_run(parser, "+-."), &expr->literal) ||
               FAIL(parser, "a number is malformed");
    if (take(parser, "(")) {
        if (!parse_pipeline(parser, out) || !(take_mark(parser, ")") || expected(parser, ")")))
            return false;
    } else if (take(parser, "$")) {
        expr->type = GO_VARIABLE;
        if (!find_variable(parser, take_run(parser, "_"), &expr->slot))
            return false;
    } else if (sees(parser, ".")) {
        expr->type = GO_DOT;
    } else {
        return parse_word(parser, expr);
    }
    struct builder path = builder_array(parser->arena);
    EACH_ITEM(name, (*out)->path)
        builder_add(&path, *name);
    for (struct bytes name; take(parser, ".") && (name = take_run(parser, "_")).len;)
        builder_add(&path, value_string(name));
    (*out)->path = path.value;
    return true;
}

static bool ends_command(struct parser *parser)
{
    skip_space(parser);
    return !parser->rest.len || sees(parser, "}}") || sees(parser, "-}}") || sees(parser, "|") ||
           sees(parser, ")");
}

/* `piped` becomes the last argument. */
static bool parse_command(struct parser *parser, struct go_expr *piped, struct go_expr **out)
{
    skip_space(parser);
    bool is_bracketed = sees(parser, "(");
    if (!parse_operand(parser, out))
        return false;
    struct go_expr *call = *out, **last = &call->args;
    if (call->type != GO_CALL || is_bracketed)
        return (!piped && ends_command(parser)) || FAIL(parser, "only a function takes arguments");
    for (; !ends_command(parser); last = &(*last)->next, call->arg_count++)
        if (!parse_operand(parser, last) || !check_count(parser, *last))
            return false;
    *last = piped;
    call->arg_count += piped != NULL;
    return check_count(parser, call);
}

static bool parse_pipeline(struct parser *parser, struct go_expr **out)
{
    int depth = parser->depth;
    *out = NULL;
    do {
        if (!go_deeper(parser) || !parse_command(parser, *out, out))
            return false;
    } while (take_mark(parser, "|"));
    parser->depth = depth;
    return true;
}

static bool declare(struct parser *parser, struct bytes name, size_t *slot)
{
    if (parser->variable_count == GO_MOST_VARIABLES)
        return FAIL(parser, "it has more than %d variables", GO_MOST_VARIABLES);
    parser->variables[ *slot = parser->variable_count++] = name;
    parser->template->slot_count = MAX(parser->template->slot_count, parser->variable_count);
    return true;
}

/* A pipeline, perhaps after "$x :=", "$x =" or, for a range, "$i, $x :=". */
static bool parse_head(struct parser *parser, struct go_node *node)
{
    struct bytes start = parser->rest, names[2];
    size_t count = 0;
    while (count < (node->type == GO_RANGE ? 2U : 1U) && (!count || take_mark(parser, ",")) &&
           take_mark(parser, "$"))
        names[count++] = take_run(parser, "_");
    bool declares = count && take_mark(parser, ":=");
    if (declares || (count && take(parser, "=")))
        node->slot_count = count;
    else
        parser->rest = start;
    if (!parse_pipeline(parser, &node->expr))
        return false;
    node->text = bytes_trim(bytes_head(start, start.len - parser->rest.len));
    for (size_t i = 0; i < node->slot_count; i++)
        if (!(declares ? declare : find_variable)(parser, names[i], &node->slots[i]))
            return false;
    return close_action(parser);
}

static struct go_node **append(struct parser *parser, struct go_node **last, struct go_node node)
{
    if (node.type == GO_COPY && !node.text.len)
        return last;
    if (node.type == GO_COPY || node.type == GO_PRINT)
        buffer_add(&parser->sample, node.type == GO_COPY ? node.text : BYTES("1"));
    *last = ARENA_NEW(parser->arena, go_node);
    **last = node;
    return &(*last)->next;
}

static struct go_node **append_text(struct parser *parser, struct go_node **last, struct bytes text)
{
    return append(parser, last, (struct go_node){GO_COPY, text});
}

static bool calls(const struct go_expr *expr, const char *name)
{
    return expr->type == GO_CALL && !expr->path.len && strcmp(expr->function->name, name) == 0;
}

static bool is_constant_text(const struct go_expr *expr)
{
    return expr->type == GO_LITERAL && expr->literal.type == VALUE_STRING && !expr->path.len;
}

/* A constant format is the template's own text, and only what its verbs give is escaped. */
static struct go_node **append_printf(struct parser *parser, struct go_node **last, struct go_node node)
{
    struct bytes format = value_bytes(node.expr->args->literal);
    struct go_expr *argument = node.expr->args->next;
    for (const char *mark; (mark = memchr(format.data, '%', format.len));) {
        last = append_text(parser, last, bytes_head(format, (size_t)(mark - format.data)));
        format = bytes_skip(format, (size_t)(mark - format.data));
        struct bytes verb = bytes_head(format, go_verb_len(format));
        format = bytes_skip(format, verb.len);
        if (bytes_is(verb, "%%")) {
            last = append_text(parser, last, BYTES("%"));
            continue;
        }
        struct go_expr *exprs = arena_alloc(parser->arena, 2 * sizeof(*exprs));
        exprs[0] =
            (struct go_expr){GO_CALL, .function = node.expr->function, &exprs[1], NULL, 1 + !!argument};
        exprs[1] = (struct go_expr){GO_LITERAL, value_string(verb), .next = argument};
        argument = argument ? argument->next : NULL;
        last = append(parser, last, (struct go_node){GO_PRINT, node.text, exprs});
    }
    return append_text(parser, last, format);
}

static struct go_node **append_print(struct parser *parser, struct go_node **last, struct go_node node)
{
    if (is_constant_text(node.expr))
        return append_text(parser, last, value_bytes(node.expr->literal));
    if (calls(node.expr, "printf") && is_constant_text(node.expr->args))
        return append_printf(parser, last, node);
    if (calls(node.expr, "urlquery") && parser->template->place == GO_URL) /* it is encoded anyway */
        node.expr = node.expr->args;
    return append(parser, last, node);
}

enum ending { AT_THE_END, AT_END_ACTION, AT_ELSE };

static bool parse_nodes(struct parser *parser, struct go_node **last, enum ending *ending);

static bool take_block_word(struct parser *parser, struct go_node *node)
{
    node->type = take_word(parser, "if")      ? GO_IF
                 : take_word(parser, "with")  ? GO_WITH
                 : take_word(parser, "range") ? GO_RANGE
                                              : GO_PRINT;
    return node->type != GO_PRINT;
}

static bool parse_block(struct parser *parser, struct go_node *node)
{
    size_t outer_variables = parser->variable_count;
    enum ending ending;
    parser->loops += node->type == GO_RANGE;
    if (!go_deeper(parser) || !parse_head(parser, node) || !parse_nodes(parser, &node->body, &ending))
        return false;
    parser->loops -= node->type == GO_RANGE;
    if (ending == AT_ELSE) {
        struct go_node *chained = ARENA_NEW(parser->arena, go_node);
        ending = AT_END_ACTION;
        if (take_block_word(parser, chained)
                ? !parse_block(parser, node->otherwise = chained)
                : !close_action(parser) || !parse_nodes(parser, &node->otherwise, &ending))
            return false;
    }
    parser->depth--;
    parser->variable_count = outer_variables;
    return ending == AT_END_ACTION || expected(parser, "{{end}}");
}

static bool skip_comment(struct parser *parser)
{
    while (parser->rest.len && !sees(parser, "*/"))
        parser->rest = bytes_skip(parser->rest, 1);
    return (take(parser, "*/") || expected(parser, "*/")) && close_action(parser);
}

static bool parse_action(struct parser *parser, struct go_node ***last)
{
    struct go_node node = {0};
    if (take_mark(parser, "/*"))
        return skip_comment(parser);
    bool breaks = take_word(parser, "break");
    if (breaks || take_word(parser, "continue")) {
        *last = append(parser, *last, (struct go_node){breaks ? GO_BREAK : GO_CONTINUE});
        return (parser->loops || FAIL(parser, "break and continue belong in a range")) &&
               close_action(parser);
    }
    if (take_block_word(parser, &node) ? !parse_block(parser, &node) : !parse_head(parser, &node))
        return false;
    if (node.type == GO_PRINT && node.slot_count)
        node.type = GO_SET;
    *last = (node.type == GO_PRINT ? append_print : append)(parser, *last, node);
    return true;
}

/* Moves past the next {{, if there is one. Of {{{, the first brace is text. */
static bool take_text(struct parser *parser, struct bytes *text)
{
    *text = parser->rest;
    while (parser->rest.len && (!sees(parser, "{{") || sees(parser, "{{{")))
        parser->rest = bytes_skip(parser->rest, 1);
    text->len -= parser->rest.len;
    if (!take(parser, "{{"))
        return false;
    if (parser->rest.len > 1 && isspace((unsigned char)parser->rest.data[1]) && take(parser, "-"))
        while (text->len && isspace((unsigned char)text->data[text->len - 1]))
            text->len--;
    return true;
}

static bool parse_nodes(struct parser *parser, struct go_node **last, enum ending *ending)
{
    for (;;) {
        struct bytes text;
        bool has_action = take_text(parser, &text);
        last = append_text(parser, last, text);
        *ending = !has_action ? AT_THE_END : take_word(parser, "else") ? AT_ELSE : AT_END_ACTION;
        if (*ending != AT_END_ACTION)
            return true;
        if (take_word(parser, "end"))
            return close_action(parser);
        if (!parse_action(parser, &last))
            return false;
    }
}

const struct go_template *go_compile(struct arena *arena, struct bytes text, enum go_place place,
                                     struct error *err)
{
    static const enum landing landings[] = {
        [GO_MARKUP] = IN_MARKUP, [GO_HEADER] = IN_HEADER, [GO_URL] = IN_URL, [GO_LINE] = IN_LINE};
    if (text.len > TEMPLATE_MAX_LEN) {
        error_set(err, ERR_INVALID, "a template holds at most %d bytes, not %zu", TEMPLATE_MAX_LEN, text.len);
        return NULL;
    }
    struct go_template *template = ARENA_NEW(arena, go_template);
    *template = (struct go_template){.slot_count = 1, .place = place, .landing = landings[place]};
    struct parser parser = {arena, template, arena_copy(arena, text), .variable_count = 1, .err = err};
    enum ending ending;
    bool parsed = parse_nodes(&parser, &template->nodes, &ending) &&
                  (ending == AT_THE_END || FAIL(&parser, "an else or end has no if, with or range"));
    if (place == GO_BODY && landing_is_json(buffer_bytes(&parser.sample)))
        template->landing = AS_JSON_VALUE;
    buffer_release(&parser.sample);
    return parsed ? template : NULL;
}
