/* feed: one input on its way through the stages of a plan.
 *
 * feed.c reads it into a record, watermark.c puts records in the order of their own times, window.c gathers
 * them, and emit.c makes rows of a window, or of a lone record, after join.c has matched it with others. */
#pragma once

#include "ruled/sql/stages/join.h"
#include "ruled/sql/stages/memories.h"
#include "ruled/sql/stages/watermark.h"
#include "ruled/sql/stages/window.h"

struct query_state {
    const struct plan *plan;
    struct usage usage;
    struct history history;
    struct watermark watermark;
    struct memories memories;
    struct windows windows;
    struct side tables[SQL_MAX_RELATIONS]; /* of the scan tables */
    struct arena scratch;                  /* for one window's rows */
};

struct feed {
    const struct plan *plan;
    struct query_state *state; /* NULL if the plan needs none */
    struct run run;
    struct frame frame;
    struct error err;
    bool is_abandoned; /* .err says why the whole window is lost */
    emit_fn *emit;
    void *context;
};

struct query_state *state_new(const struct plan *plan, int64_t now);

/* Both first advance to the time of the run's input. */
bool feed_input(struct feed *feed);
void feed_tick(struct feed *feed);

/* All that follows the watermark. Returns whether the record was taken. */
bool feed_record(struct feed *feed, struct value record, int64_t time);

/* Whether the run is without a failure. If it has one that costs only a row, reports that and forgets it. */
bool feed_settle(struct feed *feed);

/* Fails the window that is being emitted, not only a row. */
void feed_abandon(struct feed *feed, const char *reason);

void emit_window(struct feed *feed, const struct contents *contents, int64_t start, int64_t end);
bool emit_record(struct feed *feed, struct value record, int64_t time); /* whether it gave rows */

struct value plan_explain(const struct statement *statement, struct arena *arena);
