/* From a window's contents to its rows: join, WHERE, groups, HAVING, order, limit and the fields.
 * A row or a group that fails is reported and left out. Only a bound costs the whole window. */
#include "common/clock.h"
#include "ruled/sql/eval.h"
#include "ruled/sql/stages/feed.h"

/* What will become a row: a tuple, or a group's first. */
struct candidate {
    const struct value *tuple, *results;
    int64_t number;
    struct value *sort_keys;
};

struct emitter {
    struct feed *feed;
    struct contents folded; /* for a plan that does not fold as records arrive */
    struct usage usage;
    struct candidate *candidates;
    uint32_t count;
    struct builder rows;
};

static void focus(struct frame *frame, const struct candidate *candidate)
{
    frame->tuple = candidate->tuple;
    frame->results = candidate->results;
    frame->row_number = candidate->number;
}

static void make_room(struct emitter *emitter, size_t count)
{
    emitter->candidates = arena_alloc(emitter->feed->run.arena, count * sizeof(struct candidate));
}

static void consider(struct emitter *emitter, const struct value *tuple, const struct value *results)
{
    struct feed *feed = emitter->feed;
    struct run *run = &feed->run;
    struct candidate candidate = {tuple, results, emitter->count + 1};
    focus(&feed->frame, &candidate);
    bool stays = !run->failed && holds(run, feed->plan->having);
    if (stays && feed->plan->order) {
        struct value *value = candidate.sort_keys =
            arena_alloc(run->arena, feed->plan->order_count * sizeof(*value));
        for (const struct sort_key *key = feed->plan->order; key; key = key->next)
            *value++ = eval(run, key->value);
    }
    if (feed_settle(feed) && stays)
        emitter->candidates[emitter->count++] = candidate;
}

static void consider_group(struct emitter *emitter, const struct group *group)
{
    const struct plan *plan = emitter->feed->plan;
    struct run *run = &emitter->feed->run;
    consider(emitter, group_tuple(plan, group, run), group_results(plan, group, run));
}

static void consider_groups(struct emitter *emitter, const struct contents *contents)
{
    make_room(emitter, contents->by_key.count);
    for (const struct group *group = NULL;
         (group = group_after(contents, group)) && !emitter->feed->run.failed;)
        consider_group(emitter, group);
}

static void abandon_at_bound(struct feed *feed)
{
    fail_at_bound(&feed->run);
    feed->is_abandoned = true;
}

static void fold_tuples(struct emitter *emitter, struct value tuples, bool as_one)
{
    struct feed *feed = emitter->feed;
    contents_release(&emitter->folded);
    for (uint32_t i = 0; i < tuples.len && !feed->run.failed; i++) {
        feed->frame.tuple = tuples.items[i].items;
        struct entry entry = entry_to_fold(&feed->run, feed->plan, as_one);
        if (feed_settle(feed))
            contents_add(&emitter->folded, &entry, 0, 0);
    }
    if (emitter->folded.has_overflown)
        abandon_at_bound(feed);
}

/* Over all the tuples. A failure is that of every one of them. */
static const struct value *results_of_all(struct emitter *emitter, struct value tuples)
{
    struct feed *feed = emitter->feed;
    fold_tuples(emitter, tuples, true);
    const struct value *results = group_results(feed->plan, group_after(&emitter->folded, NULL), &feed->run);
    feed->is_abandoned |= feed->run.failed && !run_is_spent(&feed->run);
    return results;
}

static struct value thin_out(struct emitter *emitter, struct value tuples)
{
    struct feed *feed = emitter->feed;
    const struct expr *where = feed->plan->statement->where;
    if (!where || feed->plan->where_is_early)
        return tuples;
    if (where->has_aggregate)
        feed->frame.results = results_of_all(emitter, tuples);
    struct builder kept = builder_array(feed->run.arena);
    for (uint32_t i = 0; i < tuples.len && !feed->run.failed; i++) {
        feed->frame.tuple = tuples.items[i].items;
        feed->frame.row_number = i + 1;
        bool stays = holds(&feed->run, where);
        if (feed_settle(feed) && stays)
            builder_add(&kept, tuples.items[i]);
    }
    return kept.value;
}

static void consider_records(struct emitter *emitter, struct value records)
{
    struct feed *feed = emitter->feed;
    struct value tuples = thin_out(emitter, join_records(feed, records));
    if (feed->plan->is_grouped) {
        fold_tuples(emitter, tuples, false);
        consider_groups(emitter, &emitter->folded);
        return;
    }
    const struct value *results = feed->plan->aggregates.count ? results_of_all(emitter, tuples) : NULL;
    make_room(emitter, tuples.len);
    for (uint32_t i = 0; i < tuples.len && !feed->run.failed; i++)
        consider(emitter, tuples.items[i].items, results);
}

/* Nulls come last in both directions, and ties keep their order. */
static int order_candidates(const void *first, const void *second, void *context)
{
    const struct candidate *a = first, *b = second;
    struct feed *feed = context;
    const struct value *left = a->sort_keys, *right = b->sort_keys;
    for (const struct sort_key *key = feed->plan->order; key; key = key->next, left++, right++) {
        bool are_set = value_is_set(*left) && value_is_set(*right);
        int order =
            are_set ? order_of(&feed->run, *(key->descends ? right : left), *(key->descends ? left : right))
                    : value_is_set(*right) - value_is_set(*left);
        if (order)
            return order;
    }
    return (a->number > b->number) - (a->number < b->number);
}

static struct value with_columns(struct run *run, struct value row, struct value columns)
{
    struct builder all = builder_object(run->arena);
    EACH_MEMBER(member, row)
        builder_append(&all, member->key, member->value);
    EACH_MEMBER(member, columns)
        builder_append(&all, member->key, member->value);
    return admit(run, value_object_merged((struct member *)all.value.members, all.value.len));
}

static void unnest(struct emitter *emitter, struct value row, const struct output *field)
{
    struct run *run = &emitter->feed->run;
    bool spreads_objects = !field->is_alias || run->dialect->reads_streams;
    EACH_ITEM(item, run->rows[LEVEL_MESSAGE][field->slot].value) {
        struct member column = {field->name, *item};
        struct value columns =
            item->type == VALUE_OBJECT && spreads_objects ? *item : value_object(&column, 1);
        builder_add(&emitter->rows, with_columns(run, row, columns));
        if (emitter->rows.value.len > WINDOW_MAX_ROWS)
            feed_abandon(emitter->feed, "unnest() makes more than 1,000,000 rows");
        if (run->failed)
            return;
    }
}

static void make_rows(struct emitter *emitter, const struct candidate *candidate)
{
    struct feed *feed = emitter->feed;
    struct run *run = &feed->run;
    const struct projection *list = &feed->plan->statement->lists[LEVEL_MESSAGE];
    const struct output *unnested = feed->plan->unnested;
    uint32_t before = emitter->rows.value.len;
    focus(&feed->frame, candidate);
    feed->frame.has_fields = true;
    struct value row = eval_fields(run, list);
    feed->frame.has_fields = false;
    for (const struct output *field = list->outputs; field; field = field->next)
        if (field->spreads && field != unnested)
            row = with_columns(run, row, run->rows[LEVEL_MESSAGE][field->slot].value);
    if (unnested)
        unnest(emitter, row, unnested);
    else
        builder_add(&emitter->rows, row);
    if (feed_settle(feed)) {
        feed->frame.history.rows++;
        feed->frame.history.row_time = feed->frame.window_end;
    } else {
        emitter->rows.value.len = before;
    }
}

/* The rows of the candidates, in the run's arena. They may borrow from the emitter. */
static struct value project(struct emitter *emitter)
{
    struct feed *feed = emitter->feed;
    const struct plan *plan = feed->plan;
    if (plan->order && emitter->count)
        qsort_r(emitter->candidates, emitter->count, sizeof(struct candidate), order_candidates, feed);
    emitter->rows = builder_array(feed->run.arena);
    for (uint32_t i = 0; i < emitter->count && emitter->rows.value.len < plan->limit && !feed->run.failed;
         i++)
        make_rows(emitter, &emitter->candidates[i]);
    return value_array(emitter->rows.value.items,
                       feed->run.failed ? 0 : MIN(emitter->rows.value.len, plan->limit));
}

static void send(struct feed *feed, struct value rows)
{
    feed->frame.history.emissions++;
    feed->frame.history.emission_time = feed->frame.window_end;
    feed->emit(feed->context, rows, NULL);
}

static void begin(struct emitter *emitter, struct feed *feed, int64_t start, int64_t end)
{
    *emitter = (struct emitter){feed, {feed->plan, &emitter->usage}};
    feed->frame.window_start = start;
    feed->frame.window_end = end;
}

bool emit_record(struct feed *feed, struct value record, int64_t time)
{
    struct emitter emitter;
    begin(&emitter, feed, time, time);
    consider_records(&emitter, value_array(&record, 1));
    struct value rows = project(&emitter);
    uint32_t at_once = feed->plan->unnested ? 1 : rows.len;
    for (uint32_t i = 0; i < rows.len; i += at_once)
        send(feed, value_array(rows.items + i, at_once));
    contents_release(&emitter.folded);
    feed->is_abandoned = false;
    return rows.len;
}

static void consider_window(struct emitter *emitter, const struct contents *contents)
{
    struct feed *feed = emitter->feed;
    if (contents->has_overflown) {
        abandon_at_bound(feed);
    } else if (!feed->plan->folds) {
        consider_records(emitter, contents_records(contents, &feed->run));
    } else if (contents->groups.first) {
        consider_groups(emitter, contents);
    } else if (feed->plan->emits_empty) {
        make_room(emitter, 1);
        consider_group(emitter, NULL);
    }
}

static void report_loss(struct feed *feed, int64_t end)
{
    if (!feed->is_abandoned)
        error_set(&feed->err, ERR_INVALID, "it takes more than %d MiB of memory or %d MiB of work",
                  (int)(SQL_MAX_MEMORY / MIB), (int)(WINDOW_MAX_WORK / MIB));
    error_prefix(&feed->err, "the window that ends at %s has failed", clock_rfc3339(end).text);
    feed->emit(feed->context, UNDEFINED, &feed->err);
    feed->is_abandoned = false;
}

void emit_window(struct feed *feed, const struct contents *contents, int64_t start, int64_t end)
{
    const struct plan *plan = feed->plan;
    struct run *run = &feed->run, outer = *run;
    run->arena = &feed->state->scratch;
    run->arena_bound = run->arena->size + SQL_MAX_MEMORY;
    run->work_left = WINDOW_MAX_WORK;

    struct emitter emitter;
    begin(&emitter, feed, start, end);
    consider_window(&emitter, contents);
    struct value rows = project(&emitter);
    if (run->failed)
        report_loss(feed, end);
    else if (rows.len ||
             (plan->emits_empty && contents_are_empty(contents) && !plan->is_grouped && !plan->having))
        send(feed, rows);

    contents_release(&emitter.folded);
    arena_reset(run->arena);
    outer.draws = run->draws;
    *run = outer;
}
