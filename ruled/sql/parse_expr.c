/* Expressions, by precedence climbing. */
#include "common/encode.h"
#include "ruled/sql/bounds.h"
#include "ruled/sql/parser.h"

enum precedence { LOOSEST, OF_OR, OF_AND, OF_NOT, OF_COMPARISON, OF_SUM, OF_PRODUCT, OF_SIGN };

static const struct infix {
    const char *text;
    enum precedence precedence;
    enum expr_kind kind;
    uint8_t op;
} infixes[] = {
    {"OR", OF_OR, EXPR_OR},
    {"AND", OF_AND, EXPR_AND},
    {"=", OF_COMPARISON, EXPR_COMPARE, EQUAL},
    {"==", OF_COMPARISON, EXPR_COMPARE, EQUAL},
    {"!=", OF_COMPARISON, EXPR_COMPARE, LESS | GREATER},
    {"<>", OF_COMPARISON, EXPR_COMPARE, LESS | GREATER},
    {"<", OF_COMPARISON, EXPR_COMPARE, LESS},
    {"<=", OF_COMPARISON, EXPR_COMPARE, LESS | EQUAL},
    {">", OF_COMPARISON, EXPR_COMPARE, GREATER},
    {">=", OF_COMPARISON, EXPR_COMPARE, GREATER | EQUAL},
    {"=~", OF_COMPARISON, EXPR_MATCH},
    {"IS", OF_COMPARISON, EXPR_IS_NULL},
    {"IN", OF_COMPARISON, EXPR_IN},
    {"LIKE", OF_COMPARISON, EXPR_LIKE},
    {"BETWEEN", OF_COMPARISON, EXPR_BETWEEN},
    {"+", OF_SUM, EXPR_ARITHMETIC, ADD},
    {"-", OF_SUM, EXPR_ARITHMETIC, SUBTRACT},
    {"|", OF_SUM, EXPR_ARITHMETIC, BIT_OR},
    {"^", OF_SUM, EXPR_ARITHMETIC, BIT_XOR},
    {"&", OF_PRODUCT, EXPR_ARITHMETIC, BIT_AND},
    {"*", OF_PRODUCT, EXPR_ARITHMETIC, MULTIPLY},
    {"/", OF_PRODUCT, EXPR_ARITHMETIC, DIVIDE},
    {"div", OF_PRODUCT, EXPR_ARITHMETIC, QUOTIENT},
    {"mod", OF_PRODUCT, EXPR_ARITHMETIC, REMAINDER},
    {"%", OF_PRODUCT, EXPR_ARITHMETIC, REMAINDER},
};

static struct expr *parse_above(struct parser *parser, enum precedence floor);

static struct expr *constant_here(struct parser *parser, struct value value)
{
    return expr_constant(parser->compiler, parser_peek(parser)->place, value);
}

/* Returns where the one after it goes. */
static struct expr **append(struct expr **tail, struct expr *expr)
{
    *tail = expr;
    return &expr->next;
}

/* Any items after a comma, then the closing bracket. */
static struct expr *parse_list_from(struct parser *parser, struct expr *first, const char *close)
{
    for (struct expr **tail = &first->next; parser_accept(parser, ",");)
        tail = append(tail, parse_expr(parser));
    parser_expect(parser, close);
    return first;
}

static struct expr *parse_list(struct parser *parser, const char *close)
{
    return parser_accept(parser, close) ? NULL : parse_list_from(parser, parse_expr(parser), close);
}

static struct expr *parse_array_or_range(struct parser *parser, struct place place)
{
    if (parser_accept(parser, "]"))
        return expr_new(parser->compiler, EXPR_ARRAY, place, NULL);
    struct expr *first = parse_expr(parser);
    if (!parser_accept(parser, ".."))
        return expr_new(parser->compiler, EXPR_ARRAY, place, parse_list_from(parser, first, "]"));
    first->next = parse_expr(parser);
    parser_expect(parser, "]");
    return expr_new(parser->compiler, EXPR_RANGE, place, first);
}

static struct expr *parse_case(struct parser *parser, struct place place)
{
    bool has_subject = !token_is(parser_peek(parser), "WHEN");
    struct expr *subject = has_subject ? parse_expr(parser) : constant_here(parser, value_bool(true));
    struct expr **tail = &subject->next;
    parser_expect(parser, "WHEN");
    do {
        tail = append(tail, parse_expr(parser));
        parser_expect(parser, "THEN");
        tail = append(tail, parse_expr(parser));
    } while (parser_accept(parser, "WHEN"));
    *tail = parser_accept(parser, "ELSE") ? parse_expr(parser) : constant_here(parser, UNDEFINED);
    parser_expect(parser, "END");
    return expr_new(parser->compiler, EXPR_CASE, place, subject);
}

static struct expr *parse_literal(struct parser *parser)
{
    const struct token *token = parser_take(parser);
    struct value value = UNDEFINED;
    if (token->kind == TOKEN_STRING)
        value = value_string(token_content(parser->compiler, token));
    else if (!decode_number(token->text, &value))
        refuse(parser->compiler, token->place,
               "%.*s is not a number that fits; a name that starts with a digit goes in backticks",
               SHOW(bytes_head(token->text, 40)));
    if (token->text.data[0] == '"' && !parser->double_quoted)
        parser->double_quoted = token;
    return expr_constant(parser->compiler, token->place, value);
}

struct expr *parse_star(struct parser *parser)
{
    const struct token *token = parser_peek(parser);
    bool is_qualified = parser->compiler->dialect->reads_streams && token->kind != TOKEN_END &&
                        token_is(token + 1, ".") && token_is(token + 2, "*");
    if (!is_qualified && !token_is(token, "*"))
        return NULL;
    struct expr *star = expr_new(parser->compiler, EXPR_STAR, token->place, NULL);
    if (is_qualified) {
        star->name = parse_name(parser, "the name of a stream");
        parser_take(parser);
    }
    parser_take(parser);
    return star;
}

static struct expr *parse_arguments(struct parser *parser)
{
    struct expr *first = NULL, **tail = &first;
    if (parser_accept(parser, ")"))
        return NULL;
    do {
        struct expr *star = parse_star(parser);
        tail = append(tail, star ? star : parse_expr(parser));
    } while (parser_accept(parser, ","));
    parser_expect(parser, ")");
    return first;
}

struct over parse_over(struct parser *parser)
{
    struct over over = {0};
    if (!token_is(parser_peek(parser) + 1, "(") || !parser_accept(parser, "OVER"))
        return over;
    parser_take(parser);
    if (parser_accept(parser, "WHEN"))
        over.when = parse_expr(parser);
    if (parser_accept(parser, "PARTITION")) {
        parser_expect(parser, "BY");
        struct expr **tail = &over.keys;
        do
            tail = append(tail, parse_expr(parser));
        while (parser_accept(parser, ","));
    }
    if (!over.when && parser_accept(parser, "WHEN"))
        over.when = parse_expr(parser);
    parser_expect(parser, ")");
    return over;
}

static struct expr *with_over(struct parser *parser, struct expr *call)
{
    struct over over = parse_over(parser);
    if (!over.when && !over.keys)
        return call;
    call->next = over.when ? over.when : constant_here(parser, value_bool(true));
    call->next->next = over.keys;
    return expr_new(parser->compiler, EXPR_ANALYTIC, call->place, call);
}

static struct expr *parse_name_or_call(struct parser *parser)
{
    const struct token *token = parser_take(parser);
    bool is_call = token->kind == TOKEN_WORD && parser_accept(parser, "(");
    if (!is_call && (token_is(token, "true") || token_is(token, "false")))
        return expr_constant(parser->compiler, token->place, value_bool(token_is(token, "true")));
    if (!is_call && token_is(token, "NULL") && parser->compiler->dialect->null_is_a_literal)
        return expr_constant(parser->compiler, token->place, NULL_VALUE);
    struct expr *expr = expr_new(parser->compiler, is_call ? EXPR_CALL : EXPR_NAME, token->place,
                                 is_call ? parse_arguments(parser) : NULL);
    expr->name = token_content(parser->compiler, token);
    return is_call ? with_over(parser, expr) : expr;
}

/* Takes CASE or NOT, unless what follows shows it to be a field's name. */
static bool accept_prefix(struct parser *parser, const char *keyword)
{
    const struct token *next = parser_peek(parser) + 1;
    bool opens = token_is(next, "(") || token_is(next, "[") || token_is(next, "-") || token_is(next, "+");
    bool is_name = (next->kind <= TOKEN_SYMBOL && !opens) || token_is(next, "AS") || token_is(next, "FROM");
    return !is_name && parser_accept(parser, keyword);
}

/* Any other keyword is a name too, unless a value follows it. */
static bool is_name(const struct token *token)
{
    if (token->kind != TOKEN_WORD)
        return token->kind == TOKEN_QUOTED_NAME;
    return !token_is_keyword(token) || token[1].kind <= TOKEN_SYMBOL || token_is_keyword(token + 1);
}

static struct expr *parse_primary(struct parser *parser)
{
    const struct token *token = parser_peek(parser);
    if (token->kind == TOKEN_NUMBER || token->kind == TOKEN_STRING)
        return parse_literal(parser);
    if (accept_prefix(parser, "CASE"))
        return parse_case(parser, token->place);
    if (is_name(token))
        return parse_name_or_call(parser);
    if (parser_accept(parser, "["))
        return parse_array_or_range(parser, token->place);
    if (!parser_accept(parser, "("))
        parser_refuse(parser, "a value");
    struct expr *inner = parse_expr(parser);
    parser_expect(parser, ")");
    return inner;
}

static struct expr *parse_bound(struct parser *parser, const char *absent_before)
{
    return token_is(parser_peek(parser), absent_before) ? constant_here(parser, UNDEFINED)
                                                        : parse_expr(parser);
}

static struct expr *parse_subscript(struct parser *parser)
{
    struct expr *step = parse_bound(parser, ":");
    bool is_cut = parser_accept(parser, ":");
    if (is_cut || parser_accept(parser, "..")) {
        step->next = is_cut ? parse_bound(parser, "]") : parse_expr(parser);
        step = expr_new(parser->compiler, is_cut ? EXPR_CUT : EXPR_SLICE, step->place, step);
    }
    parser_expect(parser, "]");
    return step;
}

struct expr *parse_steps(struct parser *parser)
{
    struct expr *first = NULL;
    for (struct expr **tail = &first;;) {
        if (parser_accept(parser, ".") || parser_accept(parser, "->"))
            tail = append(tail, constant_here(parser, value_string(parse_name(parser, "a key"))));
        else if (parser_accept(parser, "["))
            tail = append(tail, parse_subscript(parser));
        else
            return first;
    }
}

static struct expr *parse_operand(struct parser *parser)
{
    struct place place = parser_peek(parser)->place;
    if (accept_prefix(parser, "NOT"))
        return expr_new(parser->compiler, EXPR_NOT, place, parse_above(parser, OF_NOT));
    if (parser_accept(parser, "-"))
        return expr_new(parser->compiler, EXPR_NEGATE, place, parse_above(parser, OF_SIGN));
    if (parser_accept(parser, "+"))
        return parse_above(parser, OF_SIGN);
    struct expr *value = parse_primary(parser);
    value->next = parse_steps(parser);
    return value->next ? expr_new(parser->compiler, EXPR_PATH, place, value) : value;
}

/* The operator that comes next, looking past the NOT of NOT IN, NOT LIKE and NOT BETWEEN. */
static const struct infix *peek_infix(struct parser *parser)
{
    const struct token *token = parser_peek(parser);
    token += token_is(token, "NOT") &&
             (token_is(token + 1, "IN") || token_is(token + 1, "LIKE") || token_is(token + 1, "BETWEEN"));
    for (size_t i = 0; i < ARRAY_LEN(infixes); i++)
        if (token_is(token, infixes[i].text))
            return &infixes[i];
    return NULL;
}

/* All the operands after the first. */
static struct expr *parse_right(struct parser *parser, const struct infix *infix)
{
    struct place place = parser_peek(parser)->place;
    if (infix->kind == EXPR_IS_NULL) {
        parser_expect(parser, "NULL");
        return NULL;
    }
    if (infix->kind == EXPR_IN && parser_accept(parser, "("))
        return expr_new(parser->compiler, EXPR_ARRAY, place, parse_list(parser, ")"));
    struct expr *right = parse_above(parser, infix->precedence), **tail = &right->next;
    if (infix->kind == EXPR_BETWEEN) {
        parser_expect(parser, "AND");
        *tail = parse_above(parser, infix->precedence);
    }
    while (infix->precedence <= OF_AND && parser_accept(parser, infix->text))
        tail = append(tail, parse_above(parser, infix->precedence));
    return right;
}

static struct expr *parse_infix(struct parser *parser, const struct infix *infix, struct expr *left)
{
    bool negated = parser_accept(parser, "NOT");
    struct place place = parser_take(parser)->place;
    negated |= infix->kind == EXPR_IS_NULL && parser_accept(parser, "NOT");
    left->next = parse_right(parser, infix);
    struct expr *expr = expr_new(parser->compiler, infix->kind, place, left);
    expr->op = infix->op;
    expr->is_negated = negated;

    const struct infix *next = peek_infix(parser);
    if (next && next->precedence == OF_COMPARISON && infix->precedence == OF_COMPARISON)
        parser_refuse(parser, "AND or OR between two comparisons");
    return negated ? expr_new(parser->compiler, EXPR_NOT, place, expr) : expr;
}

static struct expr *parse_above(struct parser *parser, enum precedence floor)
{
    if (parser->nesting > SQL_MAX_NESTING)
        refuse(parser->compiler, parser_peek(parser)->place, "the expression nests more than %d levels deep",
               SQL_MAX_NESTING);
    if (parser->compiler->failed)
        return constant_here(parser, UNDEFINED);
    parser->nesting++;
    struct expr *expr = parse_operand(parser);
    for (const struct infix *infix; (infix = peek_infix(parser)) && infix->precedence > floor;)
        expr = parse_infix(parser, infix, expr);
    parser->nesting--;
    return expr;
}

struct expr *parse_expr(struct parser *parser)
{
    return parse_above(parser, LOOSEST);
}
