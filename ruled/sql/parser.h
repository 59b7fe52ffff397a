/* parser: tokens to a tree. After a refusal it sees only the end of the text, and still returns a tree. */
#pragma once

#include "ruled/sql/lexer.h"
#include "ruled/sql/tree.h"

struct parser {
    struct compiler *compiler;
    const struct token *first, *token;
    int nesting;
    const struct token *double_quoted; /* the first "text" that was read as a string */
};

struct parser parser_start(struct compiler *compiler, struct bytes sql);

void parse_statement(struct parser *parser, struct statement *statement);
struct expr *parse_expr(struct parser *parser);
struct expr *parse_steps(struct parser *parser); /* any .key and [index] that follow; NULL if none do */

/* Moving through the tokens. `text` is a symbol or a keyword. */
const struct token *parser_peek(struct parser *parser);
const struct token *parser_take(struct parser *parser);
bool parser_accept(struct parser *parser, const char *text);
void parser_expect(struct parser *parser, const char *text);
void parser_refuse(struct parser *parser, const char *expected);
struct bytes parse_name(struct parser *parser, const char *expected); /* a word, or anything in quotes */

bool token_is_keyword(const struct token *token);

/* `operands` is the first of a list. */
struct expr *expr_new(struct compiler *compiler, enum expr_kind kind, struct place place,
                      struct expr *operands);
struct expr *expr_constant(struct compiler *compiler, struct place place, struct value value);
bool expr_is_key_step(const struct expr *step);
