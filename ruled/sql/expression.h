/* expression: one expression of the payload dialect by itself, whose bare names are the members of a row. */
#pragma once

#include "ruled/sql/query.h"

struct expression;

/* `names` ends with NULL, and any other is refused. The caller owns the result; NULL and *err on failure. */
struct expression *expression_compile(struct bytes text, const char *const *names, struct error *err);
void expression_free(struct expression *expression); /* accepts NULL */
DEFINE_CLEANUP(expression);

MUST_USE bool expression_check(const struct expression *expression, struct error *err); /* as query_check() */
uint32_t expression_names(const struct expression *expression); /* a bit for each of `names` that it reads */

/* The input serves the functions that ask about a message. The result may borrow from the expression. */
MUST_USE bool expression_run(const struct expression *expression, struct input *input, struct value row,
                             struct value *out, struct error *err);
