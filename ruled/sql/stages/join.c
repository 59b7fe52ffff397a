#include "ruled/sql/eval.h"
#include "ruled/sql/stages/feed.h"

enum { WORK_PER_PAIR = 4 * WORK_PER_VALUE };

struct side_row {
    struct bytes key; /* .data is NULL if it can equal none */
    struct value record;
    struct side_row *next;
    struct side_row *next_alike, *last_alike; /* of the same key; only the first knows the last */
    uint32_t number;
    struct arena arena; /* in which a table's row lies */
};

static void side_add(struct side *side, struct side_row *row)
{
    row->number = side->last ? side->last->number + 1 : 0;
    *(side->last ? &side->last->next : &side->first) = row;
    side->last = row;
    side->count++;
    if (!row->key.data)
        return;
    struct side_row *first = MAP_GET(&side->by_key, row->key, side_row, key);
    if (first)
        first->last_alike->next_alike = row;
    else
        map_add(&side->by_key, &(first = row)->key);
    first->last_alike = row;
}

/* Of the frame's tuple. Null equals nothing, so it has no key. */
static struct bytes join_key(struct run *run, struct exprs keys)
{
    struct value values = eval_each(run, keys);
    EACH_ITEM(value, values)
        if (!value_is_set(*value))
            return (struct bytes){0};
    return key_of(run, values);
}

static int64_t row_size(const struct side_row *row)
{
    return (int64_t)row->arena.size;
}

static void table_add(struct side *table, struct usage *usage, struct bytes key, struct value record)
{
    struct arena arena = {0};
    struct side_row *row = ARENA_NEW(&arena, side_row);
    row->key = key.data ? arena_copy(&arena, key) : key;
    row->record = value_copy(&arena, record);
    row->arena = arena;
    side_add(table, row);
    usage->bytes += row_size(row);
}

/* Returns its size. */
static int64_t table_drop_first(struct side *table)
{
    struct side_row *row = table->first;
    table->first = row->next;
    table->last = --table->count ? table->last : NULL;
    if (row->key.data)
        map_remove(&table->by_key, &row->key);
    if (row->next_alike) {
        row->next_alike->last_alike = row->last_alike;
        map_add(&table->by_key, &row->next_alike->key);
    }
    int64_t size = row_size(row);
    struct arena arena = row->arena;
    arena_release(&arena);
    return size;
}

bool tables_add(struct feed *feed, struct value record)
{
    struct usage *usage = &feed->state->usage;
    for (uint32_t i = 1; i < feed->plan->relation_count; i++) {
        const struct relation *relation = &feed->plan->relations[i];
        struct side *table = &feed->state->tables[i];
        if (relation->home != record.items[HOME_CELL].integer)
            continue;
        struct bytes key = join_key(&feed->run, relation->own_keys);
        if (!feed->run.failed && table->count >= MAX(relation->source->retain, 1))
            usage->bytes -= table_drop_first(table);
        else if (usage->bytes >= STATE_MAX_BYTES)
            fail_at_bound(&feed->run);
        if (feed->run.failed)
            return false;
        table_add(table, usage, key, record);
    }
    return true;
}

void table_release(struct side *table)
{
    while (table->count)
        table_drop_first(table);
}

void table_save(const struct side *table, struct buffer *out)
{
    sheaf_add_int(out, table->count);
    for (const struct side_row *row = table->first; row; row = row->next) {
        sheaf_add(out, row->key.data ? value_string(row->key) : UNDEFINED);
        sheaf_add(out, row->record);
    }
}

void table_load(struct side *table, struct usage *usage, struct reader *saved)
{
    EACH_SAVED(saved) {
        struct bytes key = value_bytes(sheaf_take(saved));
        table_add(table, usage, key, sheaf_take(saved));
    }
}

/* The join of the tuples so far with one more relation. */
struct joiner {
    struct feed *feed;
    const struct relation *relation;
    uint32_t index;
    struct builder tuples;
    struct builder *matches; /* for each row of the side, if the join keeps those that have none */
};

static struct value *tuple_with(struct joiner *joiner, const struct value *left, struct value record)
{
    size_t size = joiner->feed->plan->relation_count * sizeof(*left);
    struct value *tuple = arena_zalloc(joiner->feed->run.arena, size);
    if (left)
        memcpy(tuple, left, size);
    tuple[joiner->index] = record;
    return tuple;
}

static void add_tuple(struct joiner *joiner, const struct value *left, struct value record)
{
    struct value *tuple = tuple_with(joiner, left, record);
    builder_add(&joiner->tuples, value_array(tuple, joiner->feed->plan->relation_count));
    if (joiner->tuples.value.len > WINDOW_MAX_ROWS)
        feed_abandon(joiner->feed, "its join makes more than 1,000,000 rows");
}

/* The frame's tuple is the left one. */
static bool is_match(struct joiner *joiner, struct value record)
{
    struct run *run = &joiner->feed->run;
    ((struct value *)run->frame->tuple)[joiner->index] = record;
    return spend(run, WORK_PER_PAIR) && holds(run, joiner->relation->on);
}

static bool match_side(struct joiner *joiner, const struct side *side, const struct value *left)
{
    struct feed *feed = joiner->feed;
    struct bytes key = join_key(&feed->run, joiner->relation->earlier_keys);
    const struct side_row *row = key.data ? MAP_GET(&side->by_key, key, side_row, key) : NULL;
    bool has_match = false;
    for (; row && !feed->run.failed; row = row->next_alike) {
        bool matches = is_match(joiner, row->record);
        if (!feed_settle(feed) || !matches)
            continue;
        has_match = true;
        if (joiner->matches)
            builder_add(&joiner->matches[row->number - side->first->number], value_array(left, 0));
        if (joiner->relation->join != JOIN_RIGHT)
            add_tuple(joiner, left, row->record);
    }
    return has_match;
}

static bool match_lookup(struct joiner *joiner, const struct value *left)
{
    struct feed *feed = joiner->feed;
    struct run *run = &feed->run;
    const struct relation *relation = joiner->relation;
    struct value key = eval(run, relation->earlier_keys.items[0]);
    if (!value_is_set(key))
        return false;
    struct input *input = run->input, found = *input;
    bool has_match = false;
    struct value rows = relation->source->look_up(relation->source, relation->lookup_column, key, run->arena);
    if (rows.type == VALUE_STRING)
        fail(run, "table %.*s: %.*s", SHOW(relation->source->name), SHOW(value_bytes(rows)));
    EACH_ITEM(row, rows) {
        found.row = value_copy(run->arena, *row); /* the table may change while the rows are emitted */
        run->input = &found;
        struct value record = record_read_input(run, feed->plan, relation->home);
        run->input = input;
        feed->frame.tuple = left;
        bool matches = is_match(joiner, record);
        if (feed_settle(feed) && matches) {
            has_match = true;
            add_tuple(joiner, left, record);
        }
    }
    return has_match;
}

/* A RIGHT JOIN goes by the side's order; a FULL JOIN adds the side's rows that matched nothing. */
static void add_from_the_right(struct joiner *joiner, const struct side *side)
{
    const struct builder *matches = joiner->matches;
    for (const struct side_row *row = side->first; row && !joiner->feed->run.failed;
         row = row->next, matches++) {
        if (matches->value.len == 0)
            add_tuple(joiner, NULL, row->record);
        else if (joiner->relation->join == JOIN_RIGHT)
            EACH_ITEM(left, matches->value)
                add_tuple(joiner, left->items, row->record);
    }
}

static struct value join_side(struct joiner *joiner, const struct side *side, struct value lefts)
{
    struct feed *feed = joiner->feed;
    enum join join = joiner->relation->join;
    if (join == JOIN_RIGHT || join == JOIN_FULL) {
        joiner->matches = arena_alloc(feed->run.arena, side->count * sizeof(struct builder));
        for (uint32_t i = 0; i < side->count; i++)
            joiner->matches[i] = builder_array(feed->run.arena);
    }
    bool looks_up = joiner->relation->source->kind == SOURCE_LOOKUP_TABLE;
    for (uint32_t i = 0; i < lefts.len && !feed->run.failed; i++) {
        const struct value *left = feed->frame.tuple = lefts.items[i].items;
        bool has_match = looks_up ? match_lookup(joiner, left) : match_side(joiner, side, left);
        if (feed_settle(feed) && !has_match && (join == JOIN_LEFT || join == JOIN_FULL))
            add_tuple(joiner, left, UNDEFINED);
    }
    if (joiner->matches)
        add_from_the_right(joiner, side);
    return joiner->tuples.value;
}

static void fill_side(struct joiner *joiner, struct side *side, struct value records)
{
    struct feed *feed = joiner->feed;
    struct value *tuple = tuple_with(joiner, NULL, UNDEFINED);
    EACH_ITEM(record, records) {
        if (record->items[HOME_CELL].integer != joiner->relation->home)
            continue;
        tuple[joiner->index] = *record;
        feed->frame.tuple = tuple;
        struct side_row *row = ARENA_NEW(feed->run.arena, side_row);
        *row = (struct side_row){join_key(&feed->run, joiner->relation->own_keys), *record};
        if (feed_settle(feed))
            side_add(side, row);
    }
}

struct value join_records(struct feed *feed, struct value records)
{
    const struct plan *plan = feed->plan;
    struct builder firsts = builder_array(feed->run.arena);
    EACH_ITEM(record, records) {
        if (record->items[HOME_CELL].integer == 0) {
            struct value *tuple = arena_zalloc(feed->run.arena, plan->relation_count * sizeof(*tuple));
            tuple[0] = *record;
            builder_add(&firsts, value_array(tuple, plan->relation_count));
        }
    }
    struct value tuples = firsts.value;
    for (uint32_t i = 1; i < plan->relation_count && !feed->run.failed; i++) {
        struct joiner joiner = {feed, &plan->relations[i], i, builder_array(feed->run.arena)};
        struct side own = {0};
        bool is_scanned = joiner.relation->source->kind == SOURCE_SCAN_TABLE;
        if (is_stream(joiner.relation))
            fill_side(&joiner, &own, records);
        tuples = join_side(&joiner, is_scanned ? &feed->state->tables[i] : &own, tuples);
        map_release(&own.by_key);
    }
    return tuples;
}
