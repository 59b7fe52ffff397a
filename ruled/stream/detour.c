#include "ruled/stream/detour.h"

#include "common/alarm.h"
#include "common/clock.h"
#include "ruled/feed.h"
#include "ruled/rules/engine.h"
#include "ruled/rules/state.h"
#include "ruled/stream/answers.h"
#include "ruled/stream/stream_rule.h"

enum {
    MOST_MESSAGES = 10000, /* in one round */
    LONGEST_REHEARSAL_MS = 50,
    HELD_UP_MS = 20,
    REST_PER_COPY = 20, /* a large state is copied for no more than this part of the time */
};

struct detour {
    struct consumer consumer;
    struct outbox *outbox;
    struct rule *rule;
    struct answers *answers;
    size_t round; /* how many messages the answers are for; 0 between rounds */
    int64_t rest_ends;
    bool is_alarmed;
};

void detour_add(struct detour *detour, const struct message *message, struct lineage lineage)
{
    struct row row = {*message, message->payload, .rule = detour->rule->id, .queued = clock_steady()};
    row.message.payload = (struct bytes){0}; /* a dead letter shows the body */
    row.message.flags |= lineage_as_flags(lineage);
    outbox_add(detour->outbox, &row, NULL, lineage.durable);
}

static bool read_entry(const struct entry *entry, struct arena *arena, struct message *message,
                       struct lineage *lineage)
{
    struct bytes encoded = arena_copy(arena, entry_record(entry));
    struct record record;
    if (!record_read(&encoded, &record))
        return false;
    *message = record.row.message;
    message->payload = record.row.body;
    *lineage = lineage_take_from_flags(&message->flags);
    return true;
}

static struct query_state *copy_state(struct detour *detour)
{
    const struct rule *rule = detour->rule;
    if (!rule->state)
        return NULL;
    int64_t began = clock_steady();
    SCOPED(buffer) saved = {0};
    query_state_save(rule->state->query, &saved);
    struct query_state *copy = query_state_new(rule->query, began);
    if (!query_state_load(copy, buffer_bytes(&saved)))
        log_limited(LEVEL_ERROR, "the state of rule %s cannot be copied", rule->id.data);
    int64_t now = clock_steady();
    detour->rest_ends = now + (now - began) * REST_PER_COPY;
    return copy;
}

/* Also fixes the round's messages, the first time. */
static void rehearse(struct detour *detour)
{
    AUTO(query_state) state = copy_state(detour);
    SCOPED(arena) arena = {0};
    size_t count = 0, most = detour->round ?: MOST_MESSAGES;
    int64_t deadline = detour->round ? FOREVER : clock_steady() + LONGEST_REHEARSAL_MS;
    LIST_EACH(entry, &detour->outbox->queue.ready, entry, node) {
        struct message message;
        if (read_entry(entry, &arena, &message, &(struct lineage){0})) {
            struct input input = engine_input(&message, &arena);
            stream_rule_rehearse(detour->rule, state, &input);
        }
        arena_reset(&arena);
        if (++count == most || clock_steady() > deadline)
            break;
    }
    detour->round = count;
}

static void perform(struct detour *detour)
{
    SCOPED(arena) arena = {0};
    for (; detour->round; detour->round--, arena_reset(&arena)) {
        struct message message;
        struct lineage lineage;
        bool is_read =
            read_entry(LIST_HEAD_ITEM(&detour->outbox->queue.ready, entry, node), &arena, &message, &lineage);
        outbox_pass_first(detour->outbox);
        if (detour->rule->state)
            state_cannot_replay(detour->rule->state);
        if (is_read)
            engine_take_late(detour->rule, &message, lineage);
    }
    answers_forget(detour->answers);
}

static void set_alarm(struct detour *detour, const char *trouble)
{
    if (!trouble && !detour->is_alarmed)
        return;
    SCOPED(arena) arena = {0};
    const char *name = arena_printf(&arena, "lookup_unavailable:%s", detour->rule->id.data);
    if (trouble)
        alarm_raise(name, "%s", trouble);
    else
        alarm_clear(name);
    detour->is_alarmed = trouble;
}

static int64_t run(struct consumer *consumer, int64_t now)
{
    struct detour *detour = CONTAINER_OF(consumer, detour, consumer);
    const struct queue *queue = &detour->outbox->queue;
    set_alarm(detour, answers_trouble(detour->answers));
    if (answers_are_wanted(detour->answers))
        return answers_fetch(detour->answers, now);
    if (!queue->ready.first)
        return FOREVER;
    if (!feed_is_open())
        return now + HELD_UP_MS;
    bool is_behind = queue->in_ready.rows >= MOST_MESSAGES || queue_amount(queue).rows > queue->in_ready.rows;
    if (!detour->round && !is_behind && now < detour->rest_ends)
        return detour->rest_ends;

    answers_use(detour->answers);
    rehearse(detour);
    bool is_answered = !answers_are_wanted(detour->answers);
    if (is_answered)
        perform(detour);
    answers_use(NULL);
    return is_answered ? now : answers_fetch(detour->answers, now);
}

struct detour *detour_open(struct rule *rule)
{
    bool reads_sql = false;
    VECTOR_EACH(intake, &rule->stream->intakes)
        reads_sql |= intake->stream->options.type == TYPE_SQL;
    if (!reads_sql)
        return NULL;
    SCOPED(arena) arena = {0};
    struct outbox *outbox = outbox_hold(bytes_of(arena_printf(&arena, "$lookup:%s", rule->id.data)));
    struct detour *detour = NEW(detour);
    *detour = (struct detour){{run}, outbox, rule, answers_new(&outbox->dispatch)};
    outbox_set_consumer(outbox, &detour->consumer);
    return detour;
}

void detour_close(struct detour *detour)
{
    if (!detour)
        return;
    set_alarm(detour, NULL);
    answers_free(detour->answers);
    if (detour->outbox->consumer == &detour->consumer)
        outbox_set_consumer(detour->outbox, NULL);
    outbox_drop(detour->outbox);
    free(detour);
}

uint64_t detour_waiting(const struct detour *detour)
{
    return detour ? queue_amount(&detour->outbox->queue).rows : 0;
}

bool detour_is_full(const struct detour *detour)
{
    return detour && detour->outbox->full;
}

const char *detour_trouble(const struct detour *detour)
{
    return detour ? answers_trouble(detour->answers) : NULL;
}
