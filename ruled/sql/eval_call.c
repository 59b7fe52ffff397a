/* Calls: arguments are evaluated, checked against the function's row and paid for here, once for all. */
#include <math.h>

#include "ruled/sql/eval.h"
#include "ruled/sql/functions/catalog.h"
#include "ruled/sql/paths.h"

enum { WORK_TO_PREPARE = 4 * KIB, WORK_TO_PREPARE_A_BYTE = 64 };

static bool is_whole_float(struct value value)
{
    return value.type == VALUE_FLOAT && fabs(value.real) <= 0x1p53 && value.real == trunc(value.real);
}

static struct value check_argument(const struct call *call, int index, uint16_t accepts, struct value given)
{
    if (accepts & (1U << given.type))
        return given;
    if (call->run->dialect->is_strict && (accepts & TYPE(INT)) && is_whole_float(given))
        return value_int((int64_t)given.real);
    struct value opened = accepts & TYPE(OBJECT) ? path_open(call->run, given) : given;
    if (opened.type == VALUE_OBJECT && (accepts & TYPE(OBJECT)))
        return opened;
    struct signature signature = signature_of(call->function);
    const struct parameter *parameter = &signature.parameters[MIN(index, signature.count - 1)];
    return fail(call->run, "%.*s must be of type %.*s, but it is %s", SHOW(parameter->name),
                SHOW(parameter->type), value_type_name(given));
}

/* For an argument that was not constant. */
static struct value prepare_and_call(struct call *call)
{
    const struct preparer *preparer = call->function->preparer;
    struct bytes text = value_bytes(call->args[preparer->argument]);
    if (!spend(call->run, WORK_TO_PREPARE + text.len * WORK_TO_PREPARE_A_BYTE))
        return UNDEFINED;
    struct error why;
    call->prepared = preparer->prepare(text, &why);
    if (!call->prepared)
        return fail(call->run, "%s", why.message);
    struct value result = call->function->evaluate(call);
    if (preparer->release)
        preparer->release(call->prepared);
    return result;
}

int count_operands(const struct expr *expr)
{
    int count = 0;
    EACH_EXPR(operand, expr->operands)
    count++;
    return count;
}

bool eval_arguments(struct run *run, const struct expr *expr, struct value *args)
{
    const struct call call = {.run = run, .function = expr->function};
    int index = 0;
    uint64_t work = WORK_PER_VALUE;
    EACH_EXPR(argument, expr->operands)
    {
        struct value given = eval(run, argument);
        if (!value_is_set(given) && !(argument->accepts & (1U << given.type)) && run->dialect->is_strict)
            return false;
        run->at = expr;
        args[index] = check_argument(&call, index, argument->accepts, given);
        work += args[index++].len;
    }
    run->at = expr;
    return spend(run, work);
}

struct value eval_call(struct run *run, const struct expr *expr)
{
    struct value few[MAX_PARAMETERS];
    int count = count_operands(expr);
    struct value *args = count <= MAX_PARAMETERS ? few : arena_alloc(run->arena, count * sizeof(*args));
    struct call call = {run, expr->function, args, count, expr->prepared};
    if (!eval_arguments(run, expr, args))
        return UNDEFINED;
    return call.function->preparer && !call.prepared ? prepare_and_call(&call)
                                                     : call.function->evaluate(&call);
}

struct value function_apply(struct run *run, const struct function *function,
                            const struct signature *signature, struct value argument)
{
    int index = 0;
    while (signature->required && signature->parameters[index].is_optional)
        index++;
    uint16_t accepts = signature->parameters[index].accepts;
    if (!spend(run, WORK_PER_VALUE + argument.len) || (!value_is_set(argument) && !(accepts & TYPE(NULL))))
        return UNDEFINED;
    struct value args[MAX_PARAMETERS] = {0};
    struct call call = {run, function, args, MAX(signature->count - signature->repeats, 1)};
    args[index] = check_argument(&call, index, accepts, argument);
    return run->failed ? UNDEFINED : function->evaluate(&call);
}
