/* eval: the value of a bound expression, and the rows of a bound statement. */
#pragma once

#include "ruled/sql/run.h"

extern struct value (*const evaluators[])(struct run *run, const struct expr *expr);

static inline struct value eval(struct run *run, const struct expr *expr)
{
    return expr->kind == EXPR_CONSTANT ? expr->constant : evaluators[expr->kind](run, expr);
}

struct value eval_call(struct run *run, const struct expr *expr);

/* An array of objects; undefined if WHERE refuses the message. */
struct value eval_statement(struct run *run, const struct statement *statement);
