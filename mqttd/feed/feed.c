#include "mqttd/feed/feed.h"

#include "common/clock.h"
#include "common/loop.h"
#include "mqttd/config.h"
#include "mqttd/feed/outlet.h"
#include "mqttd/feed/spool.h"
#include "mqttd/journal.h"

/* Batches are dropped and spilled whole, so each is a small part of the depth. */
enum { BATCH_BYTES = 256 * KIB, LEAST_BATCHES_IN_DEPTH = 16 };

static void seal_with_turn(struct task *task);

static struct {
    uint64_t epoch, sequence, rules;
    uint64_t dropped;
    struct task seal;

    /* The open batch. */
    struct buffer records;
    uint64_t count;
    enum batch_need need;
    int64_t time;
    struct origin origin;
    struct arena origin_text;
} feed = {.seal.run = seal_with_turn};

bool feed_open(uint64_t rules_digest, struct error *err)
{
    feed.epoch = random_u64();
    feed.rules = rules_digest;
    if (!spool_open(feed.epoch, &feed.sequence, err))
        return false;
    outlet_open(feed.sequence);
    return true;
}

enum feed_room feed_room(bool durable)
{
    enum backpressure_policy policy = config->rules_engine.backpressure_policy;
    if (policy == SPILL_TO_DISK && outlet_wants_pause(true))
        return FEED_BUSY;
    if (!outlet_is_full(feed.count))
        return FEED_OPEN;
    switch (policy) {
    case SPILL_TO_DISK:
        return !durable && journal_is_full() ? FEED_DROPPING : journal_is_behind() ? FEED_BUSY : FEED_OPEN;
    case BLOCK:
        return FEED_BUSY;
    case DROP_NEWEST:
        return FEED_DROPPING;
    case REJECT_PUBLISHER:
        return FEED_REFUSING;
    default:
        return FEED_OPEN;
    }
}

bool feed_is_ahead(void)
{
    return config->rules_engine.backpressure_policy == SPILL_TO_DISK && outlet_wants_pause(false);
}

uint64_t feed_position(void)
{
    return feed.sequence;
}

void feed_count_dropped(uint64_t messages)
{
    feed.dropped += messages;
    log_limited(LEVEL_WARN, "the rules are behind and their buffer is full: %llu messages dropped so far",
                (unsigned long long)feed.dropped);
}

uint64_t feed_dropped(void)
{
    return feed.dropped;
}

void feed_seal(void)
{
    if (!feed.count)
        return;
    struct batch_record batch = {.epoch = feed.epoch,
                                 .first = feed.sequence - feed.count + 1,
                                 .last = feed.sequence,
                                 .rules = feed.rules,
                                 .records = buffer_bytes(&feed.records)};
    uint64_t dropped = outlet_add(batch, feed.need);
    if (dropped)
        feed_count_dropped(dropped);
    buffer_clear(&feed.records);
    feed.count = 0;
    feed.need = BATCH_FLEETING;
}

static void seal_with_turn(struct task *task)
{
    (void)task;
    feed_seal();
}

static bool same_origin(const struct origin *a, const struct origin *b)
{
    return bytes_equal(a->peer, b->peer) && bytes_equal(a->clientid, b->clientid) &&
           bytes_equal(a->tenant, b->tenant) && bytes_equal(a->username, b->username) &&
           !a->username.data == !b->username.data;
}

static struct bytes keep(struct bytes text)
{
    return text.data ? arena_copy(&feed.origin_text, text) : text;
}

static void add_origin(const struct origin *origin)
{
    record_write(&feed.records, RECORD_ORIGIN, origin);
    arena_reset(&feed.origin_text);
    feed.origin = (struct origin){.clientid = keep(origin->clientid),
                                  .tenant = keep(origin->tenant),
                                  .username = keep(origin->username),
                                  .peer = keep(origin->peer)};
}

struct id feed_add(const struct message *message)
{
    static const enum batch_need needs[MESSAGE_QOS + 1] = {BATCH_FLEETING, BATCH_DURABLE, BATCH_EXACT};
    if (!feed.count)
        loop_defer(&feed.seal);
    if (!feed.count || message->time != feed.time)
        record_write(&feed.records, RECORD_TIME, &(struct time_record){feed.time = message->time});
    if (!feed.count || !same_origin(&message->origin, &feed.origin))
        add_origin(&message->origin);
    record_write(&feed.records, RECORD_PUBLISH, message);
    feed.need = MAX(feed.need, needs[message->flags & MESSAGE_QOS]);
    feed.count++;
    feed.sequence++;
    if (feed.records.len >= BATCH_BYTES ||
        (int64_t)feed.count >= config->rules_engine.window_channel_depth / LEAST_BATCHES_IN_DEPTH)
        feed_seal();
    return (struct id){feed.epoch, feed.sequence};
}

/* A batch of its own that takes one position, and starts with the time. */
static void start_lone_batch(enum batch_need need)
{
    feed_seal();
    record_write(&feed.records, RECORD_TIME, &(struct time_record){clock_wall()});
    feed.need = need;
    feed.count++;
    feed.sequence++;
}

void feed_tick(void)
{
    start_lone_batch(BATCH_FLEETING);
    feed_seal();
}

void feed_mark(struct bytes change, uint64_t rules_digest)
{
    start_lone_batch(BATCH_MARKER);
    record_write(&feed.records, RECORD_MARKER, &(struct marker_record){change});
    feed_seal();
    feed.rules = rules_digest;
}
