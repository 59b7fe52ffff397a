#include "ruled/sql/parser.h"

#include <ctype.h>

enum { LONGEST_QUOTE = 40 };

static const char *const keywords[] = {"SELECT", "FOREACH", "DO",   "INCASE",  "FROM", "WHERE", "INTO",
                                       "AS",     "AND",     "OR",   "NOT",     "IN",   "IS",    "LIKE",
                                       "CASE",   "WHEN",    "THEN", "BETWEEN", "ELSE", "END"};

bool token_is_keyword(const struct token *token)
{
    for (size_t i = 0; i < ARRAY_LEN(keywords); i++)
        if (token_is(token, keywords[i]))
            return true;
    return false;
}

struct parser parser_start(struct compiler *compiler, struct bytes sql)
{
    const struct token *tokens = lex(compiler, sql);
    return (struct parser){.compiler = compiler, .first = tokens, .token = tokens};
}

const struct token *parser_peek(struct parser *parser)
{
    while (parser->compiler->failed && parser->token->kind != TOKEN_END)
        parser->token++;
    return parser->token;
}

const struct token *parser_take(struct parser *parser)
{
    const struct token *token = parser_peek(parser);
    parser->token += token->kind != TOKEN_END;
    return token;
}

bool parser_accept(struct parser *parser, const char *text)
{
    return token_is(parser_peek(parser), text) && parser_take(parser);
}

void parser_expect(struct parser *parser, const char *text)
{
    if (!parser_accept(parser, text))
        parser_refuse(parser, text);
}

/* With `expected`, only a keyword that it names will do. */
static struct nearest nearest_keyword(const struct token *token, const char *expected)
{
    struct nearest nearest = {.wanted = token->text};
    for (size_t i = 0; token->kind == TOKEN_WORD && !token_is_keyword(token) && i < ARRAY_LEN(keywords); i++)
        if (!expected || strstr(expected, keywords[i]))
            nearest_offer(&nearest, keywords[i]);
    return nearest;
}

void parser_refuse(struct parser *parser, const char *expected)
{
    const struct token *found = parser_peek(parser);
    struct nearest nearest = nearest_keyword(found, NULL);
    if (!nearest.name && found > parser->first) { /* a misspelt FROM has been taken for an alias */
        nearest = nearest_keyword(found - 1, expected);
        found -= nearest.name != NULL;
    }
    struct bytes text = found->kind == TOKEN_END ? BYTES("the end of the SQL") : found->text;
    refuse(parser->compiler, found->place, "expected %s, found %.*s%s", expected,
           SHOW(bytes_head(text, LONGEST_QUOTE)), nearest_hint(&nearest).text);
}

struct bytes parse_name(struct parser *parser, const char *expected)
{
    const struct token *token = parser_peek(parser);
    if (token->kind != TOKEN_WORD && !token_is_quoted(token))
        parser_refuse(parser, expected);
    return token_content(parser->compiler, parser_take(parser));
}

struct expr *expr_new(struct compiler *compiler, enum expr_kind kind, struct place place,
                      struct expr *operands)
{
    struct expr *expr = ARENA_NEW(&compiler->program->arena, expr);
    *expr = (struct expr){.kind = kind, .place = place, .operands = operands};
    EACH_EXPR(operand, operands)
    expr->height = MAX(expr->height, operand->height + 1);
    if (expr->height > SQL_MAX_NESTING)
        refuse(compiler, place, "the expression nests more than %d levels deep", SQL_MAX_NESTING);
    return expr;
}

struct expr *expr_constant(struct compiler *compiler, struct place place, struct value value)
{
    struct expr *expr = expr_new(compiler, EXPR_CONSTANT, place, NULL);
    expr->constant = value;
    return expr;
}

bool expr_is_key_step(const struct expr *step)
{
    return step->kind == EXPR_CONSTANT && step->constant.type == VALUE_STRING;
}

struct expr *expr_detach(struct compiler *compiler, const struct expr *expr)
{
    struct expr *copy = ARENA_NEW(&compiler->program->arena, expr);
    *copy = *expr;
    copy->next = NULL;
    return copy;
}

const struct expr *expr_last_key(const struct expr *path)
{
    if (path->kind != EXPR_PATH || path->operands->kind != EXPR_NAME)
        return NULL;
    const struct expr *step = path->operands->next;
    while (expr_is_key_step(step) && step->next)
        step = step->next;
    return expr_is_key_step(step) ? step : NULL;
}

struct bytes expr_name(struct compiler *compiler, const struct expr *expr)
{
    if (expr->kind == EXPR_ANALYTIC)
        expr = expr->operands;
    if (expr_last_key(expr))
        return value_bytes(expr_last_key(expr)->constant);
    if (expr->kind != EXPR_CALL)
        return expr->kind == EXPR_NAME ? expr->name : (struct bytes){0};
    struct bytes name = arena_copy(&compiler->program->arena, expr->name);
    for (char *at = (char *)name.data; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    return name;
}

void exprs_add(struct compiler *compiler, struct exprs *exprs, const struct expr *expr)
{
    if ((exprs->count & (exprs->count - 1)) == 0) { /* its room doubles at each power of two */
        const struct expr **items =
            arena_alloc(&compiler->program->arena, (exprs->count * 2 + 1) * sizeof(void *));
        for (uint32_t i = 0; i < exprs->count; i++)
            items[i] = exprs->items[i];
        exprs->items = items;
    }
    exprs->items[exprs->count++] = expr;
}
