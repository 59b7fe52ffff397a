/* parser: tokens to a tree. After a refusal it sees only the end of the text, and still returns a tree. */
#pragma once

#include "ruled/sql/lexer.h"
#include "ruled/sql/plan.h"

struct parser {
    struct compiler *compiler;
    const struct token *first, *token;
    int nesting;
    const struct token *double_quoted; /* the first "text" that was read as a string */
};

struct parser parser_start(struct compiler *compiler, struct bytes sql);

void parse_statement(struct parser *parser, struct statement *statement, struct plan *plan);
struct texts parse_relations(struct parser *parser, struct plan *plan); /* returns their sources' names */
bool parse_stages(struct parser *parser,
                  struct plan *plan); /* from GROUP BY to LIMIT; whether there were any */

struct over {
    struct expr *when, *keys; /* either may be NULL */
};

struct over parse_over(struct parser *parser);  /* if it follows */
struct expr *parse_star(struct parser *parser); /* * or stream.*; NULL if neither follows */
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

/* A copy that is in no list, so that the original can become a node above it. */
struct expr *expr_detach(struct compiler *compiler, const struct expr *expr);

/* Before it is bound: the name of a column, the last key of a.b.c, or a function's name. Else .data is NULL.
 */
struct bytes expr_name(struct compiler *compiler, const struct expr *expr);
const struct expr *expr_last_key(const struct expr *path); /* of a.b.c; NULL for any other expression */

void exprs_add(struct compiler *compiler, struct exprs *exprs, const struct expr *expr);
