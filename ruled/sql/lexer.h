/* lexer: SQL as tokens. No word is reserved: the parser tells keywords from names by where they stand. */
#pragma once

#include "ruled/sql/compiler.h"

enum token_kind {
    TOKEN_END,
    TOKEN_SYMBOL,
    TOKEN_WORD,
    TOKEN_NUMBER,
    TOKEN_STRING,
    TOKEN_QUOTED_NAME,
};

struct token {
    enum token_kind kind;
    struct place place;
    struct bytes text; /* as written, with any quotes */
};

/* An array in the compiler's scratch arena that ends with two TOKEN_END, so that one may always look ahead.
 */
const struct token *lex(struct compiler *compiler, struct bytes sql);

/* What a token says, without quotes and escapes: in the program's arena, followed by a NUL. */
struct bytes token_content(struct compiler *compiler, const struct token *token);

/* Whether it is that symbol, or that word in any case. */
bool token_is(const struct token *token, const char *text);
bool token_is_quoted(const struct token *token);
