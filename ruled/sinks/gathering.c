#include "ruled/sinks/gathering.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "common/packed.h"
#include "ruled/sinks/sink.h"

struct gathering {
    struct consumer consumer;
    struct outbox *outbox;
    const struct rule *rule;
    size_t step;
};

struct batch {
    const struct gathering *gathering;
    struct arena *arena;
    struct builder rows;
    struct id *keys;
    int64_t *times;
    struct lineage lineage;
    int64_t time; /* the last row's */
};

void gathering_add(struct gathering *gathering, const struct emission *emission, struct id key,
                   struct value columns)
{
    static struct buffer packed;
    const struct lineage *lineage = &emission->lineage;
    value_pack(&packed, columns);
    struct row row = steps_new_row(emission, key);
    row.message.flags = lineage_as_flags(*lineage);
    row.message.time = steps_time(emission);
    row.exact = buffer_bytes(&packed);
    row.rule = emission->rule->id;
    lineage->spent->output += packed.len;
    /* A rule counts messages, which these are not yet; but one that is dropped never will be. */
    bool is_dropped = gathering->outbox->full && !lineage->durable;
    struct tally *tally = emission->rule->tally;
    tally->count.actions_total += is_dropped;
    if (steps_may_go_on(emission))
        outbox_add(gathering->outbox, &row, is_dropped ? tally : NULL, lineage->durable);
    buffer_clear(&packed);
}

static void take_first(struct batch *batch, struct outbox *outbox)
{
    struct bytes encoded =
        arena_copy(batch->arena, entry_record(LIST_HEAD_ITEM(&outbox->queue.ready, entry, node)));
    outbox_pass_first(outbox);
    struct record record;
    if (!record_read(&encoded, &record))
        return;
    const struct message *message = &record.row.message;
    batch->keys[batch->rows.value.len] = message->id;
    batch->time = batch->times[batch->rows.value.len] = message->time;
    builder_add(&batch->rows, row_value(&record.row, batch->arena));
    struct lineage lineage = lineage_take_from_flags(&record.row.message.flags);
    batch->lineage.durable |= lineage.durable;
    batch->lineage.held |= lineage.held;
    batch->lineage.depth = MAX(batch->lineage.depth, lineage.depth);
}

static void send_batch(void *context, const struct emission *emission)
{
    const struct batch *batch = context;
    size_t step = batch->gathering->step;
    const struct shape *shape = emission->rule->steps[step].sink->shape;
    struct value rows = batch->rows.value;
    struct emission timed = *emission;
    timed.time = batch->time;
    if (!shape->settings.send_single) {
        XXH128_hash_t hash = XXH3_128bits(batch->keys, rows.len * sizeof(struct id));
        sink_send(&timed, step, (struct id){hash.high64, hash.low64}, rows);
        return;
    }
    for (uint32_t i = 0; i < rows.len; i++) {
        timed.time = batch->times[i];
        EACH_ITEM(row, shape_split(shape, batch->arena, value_array(&rows.items[i], 1)))
            sink_send(&timed, step, batch->keys[i], *row);
    }
}

static int64_t send_what_is_due(struct consumer *consumer, int64_t now)
{
    const struct gathering *gathering = CONTAINER_OF(consumer, gathering, consumer);
    const struct shape_settings *settings = &gathering->rule->steps[gathering->step].sink->shape->settings;
    struct queue *queue = &gathering->outbox->queue;
    uint64_t most = (uint64_t)settings->batch_size ?: UINT64_MAX;
    queue_refill(queue, false);
    for (const struct entry *first; (first = LIST_HEAD_ITEM(&queue->ready, entry, node));) {
        bool fills_memory = queue->in_memory.rows < queue_amount(queue).rows && !queue->loading;
        int64_t due = settings->linger_ms ? first->queued + settings->linger_ms : FOREVER;
        if (queue->in_ready.rows < most && !fills_memory && due > now)
            return due;
        SCOPED(arena) arena = {0};
        uint64_t count = MIN(queue->in_ready.rows, most);
        struct batch batch = {gathering, &arena, builder_array(&arena),
                              arena_alloc(&arena, count * sizeof(struct id)),
                              arena_alloc(&arena, count * sizeof(int64_t))};
        while (count--)
            take_first(&batch, gathering->outbox);
        engine_resume(gathering->rule, batch.lineage, batch.time, send_batch, &batch);
        queue_refill(queue, false);
    }
    return FOREVER;
}

struct gathering *gathering_open(const struct rule *rule, size_t step)
{
    SCOPED(buffer) name = {0};
    buffer_printf(&name, "$batch:%s:%zu", rule->id.data, step);
    struct gathering *gathering = NEW(gathering);
    *gathering = (struct gathering){{send_what_is_due}, outbox_hold(buffer_bytes(&name)), rule, step};
    outbox_set_consumer(gathering->outbox, &gathering->consumer);
    return gathering;
}

void gathering_close(struct gathering *gathering)
{
    send_what_is_due(&gathering->consumer, FOREVER);
    outbox_set_consumer(gathering->outbox, NULL);
    outbox_drop(gathering->outbox);
    free(gathering);
}
