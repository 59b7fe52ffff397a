/* bind: resolves a parsed tree's names and functions, folds its constants and orders its work. */
#pragma once

#include "ruled/sql/tree.h"

struct binder {
    struct compiler *compiler;
    struct statement *statement;

    /* A name may mean a field of these lists: in each, one from the first up to but not including .end. */
    struct {
        const struct output *first, *end;
    } visible[LEVELS];
    const struct output *last_read; /* the latest field of LEVEL_MESSAGE that a name has meant */

    bool in_loop;
    int64_t folding_work; /* that is left for all its constants */
};

void bind_statement(struct compiler *compiler, struct statement *statement);
void bind_expr(struct binder *binder, struct expr *expr);

/* Matches a call's arguments, not yet bound, to its function's parameters; then, once they are bound,
 * lets the function prepare a constant one. */
void bind_signature(struct compiler *compiler, struct expr *call);
void bind_preparation(struct compiler *compiler, struct expr *call);
