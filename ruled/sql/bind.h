/* bind: resolves a parsed tree's names and functions, folds its constants and orders its work. */
#pragma once

#include "ruled/sql/plan.h"

struct binder {
    struct compiler *compiler;
    struct statement *statement;
    struct plan *plan; /* the parser's, unless the statement needs one of its own */
    bool sees_window;  /* what is being bound is evaluated once its window has closed */
    bool in_where;
    const struct expr *whole_field; /* the call that the field being bound is */

    /* A name may mean a field of these lists: in each, one from the first up to but not including .end. */
    struct {
        const struct output *first, *end;
    } visible[LEVELS];
    const struct output *last_read; /* the latest field of LEVEL_MESSAGE that a name has meant */

    bool in_loop;
    int64_t folding_work; /* that is left for all its constants */
};

void bind_statement(struct compiler *compiler, struct statement *statement, struct plan *plan);
void bind_expr(struct binder *binder, struct expr *expr);

/* Matches a call's arguments, not yet bound, to its function's parameters; then, once they are bound,
 * lets the function prepare a constant one. */
void bind_signature(struct compiler *compiler, struct expr *call);
void bind_preparation(struct compiler *compiler, struct expr *call);
const struct function *find_function(struct compiler *compiler, const struct expr *call); /* or refuses */

void survey_statement(struct binder *binder); /* first of all: gives the statement a plan if it needs one */
void bind_plan(struct binder *binder);        /* last of all */

/* Relations come as sets of bits. */
uint8_t stream_relations(const struct plan *plan);
uint8_t take_qualifier(const struct binder *binder, struct expr *name); /* makes stream.a into a; or 0 */
void bind_column(struct binder *binder, struct expr *name, uint8_t qualifier);
void bind_star(struct binder *binder, struct expr *star);

/* In a plan, makes what reads the input into a cell of the relations that it .reads. */
void capture(struct binder *binder, struct expr *expr, bool starts_a_path);

/* What a function's role asks for: before the call's arguments are bound, for them, and after. */
void arrange_arguments(struct binder *binder, struct expr *call);
bool reads_single_rows(const struct function *function);
void bind_role(struct binder *binder, struct expr *call, bool has_over);
void bind_analytic(struct binder *binder, struct expr *over);
