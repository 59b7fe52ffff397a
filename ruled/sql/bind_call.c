#include "common/clock.h"
#include "ruled/sql/bind.h"
#include "ruled/sql/functions/catalog.h"
#include "ruled/sql/parser.h"

/* Functions of other products that have no place here, and why. */
static const struct {
    const char *name, *reason;
} refusals[] = {
    {"delay", "it would hold up every rule; use a window, or a sink's lingerInterval"},
    {"get_keyed_state", "a replay would read other values; join a lookup table"},
    {"props", "there are no such properties; use getenv()"},
    {"dedup_trigger", "use a window, or had_changed()"},
};

static void refuse_name(struct compiler *compiler, const struct expr *call)
{
    for (size_t i = 0; i < ARRAY_LEN(refusals); i++)
        if (bytes_is_nocase(call->name, refusals[i].name))
            refuse(compiler, call->place, "Weir has no %s(): %s", refusals[i].name, refusals[i].reason);
    struct nearest nearest = function_nearest(call->name, compiler->dialect->id);
    refuse(compiler, call->place, "there is no function %.*s%s", SHOW(bytes_head(call->name, 60)),
           nearest_hint(&nearest).text);
}

const struct function *find_function(struct compiler *compiler, const struct expr *call)
{
    const struct function *function = function_find(call->name, compiler->dialect->id)
                                          ?: user_function_find(&compiler->program->arena, call->name);
    if (!function)
        refuse_name(compiler, call);
    return function;
}

static struct expr **pass_argument(struct expr **link, const struct parameter *parameter)
{
    struct expr *argument = *link;
    argument->accepts = parameter->accepts;
    if (parameter->takes_a_name && (argument->kind == EXPR_NAME || argument->kind == EXPR_STAR)) {
        argument->constant = value_string(argument->kind == EXPR_STAR ? BYTES("*") : argument->name);
        argument->kind = EXPR_CONSTANT;
    }
    return &argument->next;
}

static struct expr **pass_undefined(struct compiler *compiler, struct expr **link, struct place place)
{
    struct expr *absent = expr_constant(compiler, place, UNDEFINED);
    absent->accepts = TYPE(UNDEFINED);
    absent->next = *link;
    *link = absent;
    return &absent->next;
}

void bind_signature(struct compiler *compiler, struct expr *call)
{
    const struct function *function = find_function(compiler, call);
    if (!function)
        return;
    struct signature signature = signature_of(function);
    int given = 0;
    EACH_EXPR(argument, call->operands)
    given++;
    if (given < signature.required || (given > signature.count && !signature.repeats)) {
        refuse(compiler, call->place, "expected %s(%s), found %d argument%s", function->name,
               function->parameters, given, given == 1 ? "" : "s");
        return;
    }
    call->function = function;
    call->prepared = NULL;
    call->varies = function->varies;

    int spare = given - signature.required;
    struct expr **link = &call->operands;
    for (int i = 0; i < signature.count - signature.repeats; i++) {
        const struct parameter *parameter = &signature.parameters[i];
        bool is_given = *link && (!parameter->is_optional || spare-- > 0);
        link = is_given ? pass_argument(link, parameter) : pass_undefined(compiler, link, call->place);
    }
    while (*link)
        link = pass_argument(link, &signature.parameters[signature.count - 1]);
}

static bool is_constant_text(const struct expr *expr)
{
    return expr->kind == EXPR_CONSTANT && expr->constant.type == VALUE_STRING;
}

bool program_check(const struct program *program, struct error *err)
{
    int64_t deadline = clock_steady() + SQL_MAX_CHECK_MS;
    for (const struct unchecked *each = program->unchecked; each && clock_steady() < deadline;
         each = each->next) {
        const struct expr *call = each->call, *argument = call->operands;
        if (!call->function->check(value_bytes(argument->constant), err))
            return error_prefix(err, PLACE_FORMAT "%s", argument->place.line, argument->place.column,
                                call->function->name);
    }
    return true;
}

void bind_preparation(struct compiler *compiler, struct expr *call)
{
    if (call->function->check && is_constant_text(call->operands)) {
        struct unchecked *kept = ARENA_NEW(&compiler->program->arena, unchecked);
        *kept = (struct unchecked){call, compiler->program->unchecked};
        compiler->program->unchecked = kept;
    }
    const struct preparer *preparer = call->function->preparer;
    if (!preparer)
        return;
    const struct expr *argument = call->operands;
    for (int i = 0; i < preparer->argument; i++)
        argument = argument->next;
    if (!is_constant_text(argument))
        return;

    struct error why;
    call->prepared = preparer->prepare(value_bytes(argument->constant), &why);
    if (!call->prepared) {
        refuse(compiler, argument->place, "%s", why.message);
        return;
    }
    if (preparer->speed_up)
        preparer->speed_up(call->prepared);
    if (preparer->release) {
        struct prepared *kept = ARENA_NEW(&compiler->program->arena, prepared);
        *kept = (struct prepared){call->prepared, preparer->release, compiler->program->prepared};
        compiler->program->prepared = kept;
    }
}
