#include "ruled/sql/stages/feed.h"

#include "ruled/sql/eval.h"

bool feed_settle(struct feed *feed)
{
    struct run *run = &feed->run;
    if (!run->failed)
        return true;
    if (!feed->is_abandoned && !run_is_spent(run)) {
        feed->emit(feed->context, UNDEFINED, &feed->err);
        run->failed = false;
    }
    return false;
}

void feed_abandon(struct feed *feed, const char *reason)
{
    feed->run.at = NULL;
    fail(&feed->run, "%s", reason);
    feed->is_abandoned = true;
}

/* Reports any failure that is left, and gives what follows all of a message's bounds. */
static void renew(struct feed *feed)
{
    struct run *run = &feed->run;
    if (run->failed)
        feed->emit(feed->context, UNDEFINED, &feed->err);
    run->failed = false;
    run->at = NULL;
    run->work_left = SQL_MAX_WORK;
    run->arena_bound = run->arena->size + SQL_MAX_MEMORY;
}

static void analyse(struct feed *feed, struct value record)
{
    struct value *cells = (struct value *)record.items;
    const struct relation *home = &feed->plan->relations[cells[HOME_CELL].integer];
    for (const struct cell *cell = home->cells; cell; cell = cell->next)
        if (cell->value->kind == EXPR_ANALYTIC)
            cells[cell->slot] = eval(&feed->run, cell->value);
}

static bool pass_on(struct feed *feed, struct value record, int64_t time)
{
    const struct plan *plan = feed->plan;
    struct run *run = &feed->run;
    if (plan->analytic_count)
        analyse(feed, record);
    if (run->failed || (plan->window.filter && !holds(run, plan->window.filter)))
        return false;
    bool passes_where =
        !plan->where_is_early || !plan->statement->where || holds(run, plan->statement->where);
    if (run->failed || (!passes_where && plan->where_filters))
        return false;
    if (plan->window.kind == NO_WINDOW)
        return passes_where && emit_record(feed, record, time);
    return window_take(feed, passes_where ? record : UNDEFINED, time);
}

bool feed_record(struct feed *feed, struct value record, int64_t time)
{
    feed->frame.tuple = record_alone(feed->run.arena, feed->plan, record);
    bool is_taken = pass_on(feed, record, time);
    renew(feed);
    return is_taken;
}

/* Returns the time by which windows go, unless that is event time. */
static int64_t begin(struct feed *feed)
{
    struct query_state *state = feed->state;
    int64_t now = feed->frame.time = feed->run.input->message->time;
    feed->run.frame = &feed->frame;
    if (!state)
        return now;
    feed->frame.history = state->history;
    feed->frame.memories = &state->memories;
    return feed->plan->window.kind && !feed->plan->event_time ? window_follow_feed(feed, now) : now;
}

static void end(struct feed *feed)
{
    renew(feed);
    if (feed->state)
        feed->state->history = feed->frame.history;
}

static bool take_input(struct feed *feed, int64_t now)
{
    const struct plan *plan = feed->plan;
    const struct input *input = feed->run.input;
    uint32_t home = 0;
    while (home < plan->relation_count && plan->relations[home].source &&
           plan->relations[home].source != input->source)
        home++;
    if (home == plan->relation_count)
        return false;

    const struct relation *relation = &plan->relations[home];
    if (plan->event_time)
        feed->frame.time = input->event_time;
    struct value record = record_read_input(&feed->run, plan, home);
    if (feed->run.failed)
        return false;
    if (relation->source && relation->source->kind != SOURCE_STREAM)
        return relation->source->kind == SOURCE_SCAN_TABLE && tables_add(feed, record);
    return plan->event_time ? watermark_offer(feed, record, input->event_time) : pass_on(feed, record, now);
}

bool feed_input(struct feed *feed)
{
    bool is_taken = take_input(feed, begin(feed));
    end(feed);
    return is_taken;
}

void feed_tick(struct feed *feed)
{
    begin(feed);
    end(feed);
}
