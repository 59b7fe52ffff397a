#include "ruled/sql/expression.h"

#include "ruled/sql/bind.h"
#include "ruled/sql/eval.h"
#include "ruled/sql/functions/function.h"
#include "ruled/sql/parser.h"

struct expression {
    struct expr *tree;
    uint32_t names;
    struct program program;
};

static uint32_t bit_of_name(struct compiler *compiler, const struct expr *name, const char *const *names)
{
    for (size_t i = 0; names[i]; i++)
        if (bytes_is(name->name, names[i]))
            return 1U << i;
    refuse(compiler, name->place, "there is no %.60s; did you mean %s.%.60s?", name->name.data, names[0],
           name->name.data);
    return 0;
}

static uint32_t survey(struct compiler *compiler, const struct expr *expr, const char *const *names)
{
    const struct function *function = expr->kind == EXPR_CALL ? find_function(compiler, expr) : NULL;
    if ((function && (function->aggregate || function->role > OF_MESSAGE)) || expr->kind == EXPR_ANALYTIC ||
        expr->kind == EXPR_STAR)
        refuse(compiler, expr->place, "only a rule has windows, earlier rows and *");
    uint32_t read = expr->kind == EXPR_NAME ? bit_of_name(compiler, expr, names) : 0;
    EACH_EXPR(operand, expr->operands)
    read |= survey(compiler, operand, names);
    return read;
}

struct expression *expression_compile(struct bytes text, const char *const *names, struct error *err)
{
    AUTO(expression) expression = NEW(expression);
    SCOPED(arena) scratch = {0};
    struct compiler compiler = {&dialects[DIALECT_PAYLOAD], &expression->program, &scratch, err,
                                &(struct query_options){DIALECT_PAYLOAD}};
    struct parser parser = parser_start(&compiler, text);
    expression->tree = parse_expr(&parser);
    if (parser_peek(&parser)->kind != TOKEN_END)
        parser_refuse(&parser, "an operator or the end");
    if (!compiler.failed)
        expression->names = survey(&compiler, expression->tree, names);
    struct binder binder = {&compiler, &(struct statement){0}, &(struct plan){.relation_count = 1},
                            .folding_work = SQL_MAX_FOLDING};
    if (!compiler.failed)
        bind_expr(&binder, expression->tree);
    return compiler.failed ? NULL : TAKE(expression);
}

void expression_free(struct expression *expression)
{
    if (expression)
        program_release(&expression->program);
    free(expression);
}

bool expression_check(const struct expression *expression, struct error *err)
{
    return program_check(&expression->program, err);
}

uint32_t expression_names(const struct expression *expression)
{
    return expression->names;
}

bool expression_run(const struct expression *expression, struct input *input, struct value row,
                    struct value *out, struct error *err)
{
    struct run run;
    run_start(&run, &dialects[DIALECT_PAYLOAD], input->arena, err);
    run.input = input;
    input->payload_state = PAYLOAD_JSON;
    input->payload = row;
    *out = eval(&run, expression->tree);
    return !run.failed;
}
