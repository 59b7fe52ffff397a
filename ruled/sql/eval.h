/* eval: the value of a bound expression, and the rows of a bound statement. */
#pragma once

#include "ruled/sql/run.h"

extern struct value (*const evaluators[])(struct run *run, const struct expr *expr);

static inline struct value eval(struct run *run, const struct expr *expr)
{
    return expr->kind == EXPR_CONSTANT ? expr->constant : evaluators[expr->kind](run, expr);
}

struct value eval_call(struct run *run, const struct expr *expr);

/* Evaluates and checks a call's arguments into `args`. False if the call gives nothing. */
bool eval_arguments(struct run *run, const struct expr *expr, struct value *args);
int count_operands(const struct expr *expr);

bool holds(struct run *run, const struct expr *condition); /* NULL does */

/* The row of a SELECT. The values of all its fields, also the invisible ones, stay in run->rows. */
struct value eval_fields(struct run *run, const struct projection *list);

/* An array of objects; undefined if WHERE refuses the message. */
struct value eval_statement(struct run *run, const struct statement *statement);
