/* Calls of the functions that need a plan: aggregates, analytic functions and the like. */
#include "ruled/sql/bind.h"
#include "ruled/sql/functions/aggregate.h"
#include "ruled/sql/functions/catalog.h"
#include "ruled/sql/parser.h"

bool reads_single_rows(const struct function *function)
{
    return function->aggregate || function->role == ANALYTIC || function->role == OF_MESSAGE;
}

/* Passes each value after the name that it would have as a field; * has none. */
static void name_arguments(struct compiler *compiler, struct expr *call)
{
    for (struct expr **link = &call->operands->next->next; *link; link = &(*link)->next->next) {
        struct bytes text = expr_name(compiler, *link);
        if (!text.data && (*link)->kind != EXPR_STAR)
            refuse(compiler, (*link)->place, "expected a column, a call or *");
        struct expr *name = expr_constant(compiler, call->place, text.data ? value_string(text) : UNDEFINED);
        name->accepts = (*link)->accepts;
        name->next = *link;
        *link = name;
    }
}

void arrange_arguments(struct binder *binder, struct expr *call)
{
    const struct function *function = call->function;
    if (function->role == SPREADS_CHANGES)
        name_arguments(binder->compiler, call);
    if (function->aggregate == &over_collected_rows) {
        struct expr *last = call->operands;
        while (last->next)
            last = last->next;
        last->next = expr_new(binder->compiler, EXPR_STAR, call->place, NULL);
        last->next->accepts = UINT16_MAX;
    }
    if (function->aggregate == &counting && call->operands->kind == EXPR_STAR) { /* so that no row is kept */
        call->operands->kind = EXPR_CONSTANT;
        call->operands->constant = value_bool(true);
    }
    if (function->role == OF_RECORD && binder->plan->is_grouped && binder->sees_window)
        call->function = function_find(BYTES("window_end"), binder->compiler->dialect->id);
}

static void bind_aggregate(struct binder *binder, struct expr *call)
{
    struct plan *plan = binder->plan;
    if (plan->window.kind == NO_WINDOW && !binder->compiler->dialect->reads_streams)
        refuse(binder->compiler, call->place, "%s() needs a window, as in GROUP BY TUMBLINGWINDOW(ss, 10)",
               call->function->name);
    plan->collects |= !call->function->aggregate->merge;
    exprs_add(binder->compiler, &plan->aggregates, expr_detach(binder->compiler, call));
    call->kind = EXPR_AGGREGATE;
    call->operands = NULL;
    call->slot = plan->aggregates.count - 1;
    call->has_aggregate = true;
}

/* Without OVER, all rows pass WHEN and are one partition. */
static void add_over(struct binder *binder, struct expr *call)
{
    struct expr *inner = expr_detach(binder->compiler, call);
    inner->next = expr_constant(binder->compiler, call->place, value_bool(true));
    call->kind = EXPR_ANALYTIC;
    call->operands = inner;
}

void bind_analytic(struct binder *binder, struct expr *over)
{
    const struct function *function = over->operands->function;
    over->slot = binder->plan->analytic_count++;
    binder->plan->is_stateful = true;
    if (function->role != ANALYTIC)
        return;
    over->reads = (over->reads ? over->reads : 1) & stream_relations(binder->plan);
    if (__builtin_popcount(over->reads) != 1)
        refuse(binder->compiler, over->place, "%s() reads one stream; write its columns as stream.column",
               function->name);
    capture(binder, over, false);
}

static void check_place(struct binder *binder, const struct expr *call)
{
    const struct function *function = call->function;
    if (function->role >= SPREADS && call != binder->whole_field)
        refuse(binder->compiler, call->place, "%s() is a field of SELECT by itself", function->name);
    if (call->needs_window && !binder->sees_window)
        refuse(binder->compiler, call->place, "%s() has no value yet here, where single rows are read",
               function->name);
}

void bind_role(struct binder *binder, struct expr *call, bool has_over)
{
    const struct function *function = call->function;
    enum function_role role = function->role;
    if (role == SCALAR && !function->aggregate)
        return;
    call->varies = MAX(call->varies, PER_MESSAGE);
    call->needs_window |= function->aggregate || role == OF_WINDOW;
    check_place(binder, call);
    binder->plan->is_stateful |= role == OF_HISTORY;
    if (function->aggregate) {
        bind_aggregate(binder, call);
    } else if (role == OF_MESSAGE || role == OF_RECORD) {
        call->reads = stream_relations(binder->plan);
        capture(binder, call, false);
    } else if ((role == ANALYTIC || role == SPREADS_CHANGES) && !has_over) {
        add_over(binder, call);
        bind_analytic(binder, call);
    }
}
