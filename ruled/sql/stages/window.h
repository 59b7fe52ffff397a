/* window: when each kind of window opens and closes. */
#pragma once

#include "ruled/sql/stages/contents.h"

struct feed;

struct windows {
    /* In processing time, windows go by a clock that never runs back: feed time, plus all its steps back. */
    int64_t clock, offset;
    int64_t resumed;    /* when the rule last started again: no empty window before that is sent */
    int64_t closed_end; /* of the latest window that was closed, in feed time; not saved */

    bool is_open;
    int64_t start; /* of a session */
    int64_t end;   /* of the next tumbling or hopping window; at which a session is cut */
    int64_t last;  /* the time of a session's latest row; how many rows a count window has seen */
    struct contents contents;

    struct buffer triggers; /* the times of the rows whose delayed windows are yet to close, from .fired on */
    size_t fired;

    struct map partitions; /* the state windows that are open */
};

void windows_init(struct windows *windows, const struct plan *plan, struct usage *usage, int64_t now);
void windows_release(struct windows *windows); /* leaves it as before the first row of event time */

/* Emit the windows that have ended. The first is for processing time, and returns the clock. */
int64_t window_follow_feed(struct feed *feed, int64_t now);
void window_advance(struct feed *feed, int64_t time);

/* The frame's tuple, at a time that has been advanced to. A record that WHERE refused is undefined: it
 * counts, triggers and keeps a session open, but is in no window. */
bool window_take(struct feed *feed, struct value record, int64_t time);

int64_t windows_deadline(const struct windows *windows); /* in feed time */

void windows_save(const struct windows *windows, struct buffer *out);
void windows_load(struct windows *windows, struct reader *saved);
