#include "mqttd/feed/outlet.h"

#include "common/clock.h"
#include "common/loop.h"
#include "mqttd/config.h"
#include "mqttd/feed/spool.h"
#include "mqttd/journal.h"

enum {
    MEMORY_BEFORE_SPILL = 8 * MIB,
    MEMORY_WITHOUT_SPILL = 256 * MIB,
    ENOUGH_AHEAD = 256 * KIB, /* reading further ahead of ruled only pushes batches out of the cache */
    READ_BYTES = 1 * MIB,
    RETRY_MS = 1000,
    BUSY_WITHIN_MS = 100,
    LONGEST_PAUSE_MS = 500,
    /* Less than this is forgotten with whatever commit comes next. */
    BYTES_WORTH_FREEING = 1 * MIB,
    MESSAGES_WORTH_FREEING = 4096,
};

struct batch {
    struct batch_record record; /* .durable once it is in the spool */
    enum batch_need need;
    uint64_t ticket;
    struct node node;
    char records[];
};

static void retry_read(struct timer *timer);

static struct {
    struct list waiting;
    uint64_t waiting_messages;
    size_t waiting_bytes;

    /* Batches up to .spooled are in the spool or gone, and later ones are in .waiting. */
    uint64_t spooled, spooled_ticket;
    uint64_t committing, committed; /* .spooled as of the last two commits */

    struct peer *ruled; /* NULL until it resumes */
    int64_t credit, credited_at;
    int64_t pausing_since; /* 0 while little waits */
    uint64_t cursor;       /* ruled has been sent, or already had, everything up to here */
    uint64_t first_sent;   /* since it resumed, or 0 */
    uint64_t sent_bytes;   /* of stored batches, since the last commit that freed some */

    uint64_t furthest; /* that any ruled has been sent */
    int64_t oldest_at; /* what is yet to be sent came no earlier than this; 0 if that is unknown */

    bool reading, read_is_stale;
    uint64_t read_end;
    struct timer retry;
} outlet = {.retry.run = retry_read};

void outlet_open(uint64_t last_stored)
{
    outlet.spooled = last_stored;
}

static uint64_t messages_in(const struct batch *batch)
{
    return batch->need == BATCH_MARKER ? 0 : batch->record.last - batch->record.first + 1;
}

static void store(struct batch *batch)
{
    if (batch->record.durable)
        return;
    batch->record.durable = true;
    batch->ticket = journal_ticket();
    spool_add(&batch->record);
}

static void note_spooled(const struct batch *batch)
{
    if (!batch->record.durable)
        return;
    outlet.spooled = batch->record.last;
    outlet.spooled_ticket = MAX(outlet.spooled_ticket, batch->ticket);
}

static void remove_oldest(struct batch *batch)
{
    note_spooled(batch);
    list_remove(&outlet.waiting, &batch->node);
    outlet.waiting_messages -= messages_in(batch);
    outlet.waiting_bytes -= sizeof(*batch) + batch->record.records.len;
    free(batch);
}

static int64_t time_of(const struct batch_record *batch)
{
    struct bytes records = batch->records;
    struct record first;
    return record_read(&records, &first) && first.type == RECORD_TIME ? first.time.time : 0;
}

static void transmit(const struct batch_record *batch)
{
    peer_send(outlet.ruled, RECORD_BATCH, batch);
    outlet.credit -= (int64_t)batch->records.len;
    outlet.cursor = batch->last;
    outlet.sent_bytes += batch->durable ? batch->records.len : 0;
    if (!outlet.first_sent)
        outlet.first_sent = batch->last;
    outlet.furthest = MAX(outlet.furthest, batch->last);
    outlet.oldest_at = time_of(batch);
}

struct lag outlet_lag(void)
{
    uint64_t sent = MAX(outlet.furthest, outlet.cursor);
    spool_skip(&sent);
    uint64_t messages = outlet.spooled - MIN(sent, outlet.spooled) + outlet.waiting_messages;
    return (struct lag){messages, messages && outlet.oldest_at ? MAX(clock_wall() - outlet.oldest_at, 0) : 0};
}

static bool may_send(const struct batch *batch)
{
    return outlet.ruled && outlet.credit > 0 && outlet.cursor >= outlet.spooled &&
           (batch->need < BATCH_EXACT || journal_has(batch->ticket));
}

static void pump(void);

static void send_read(void *context, struct value rows)
{
    (void)context;
    outlet.reading = false;
    if (rows.type != VALUE_ARRAY) {
        timer_start(&outlet.retry, RETRY_MS);
        return;
    }
    if (!outlet.read_is_stale) {
        EACH_ITEM(row, rows) {
            struct batch_record batch = spool_batch(*row);
            if (batch.records.data)
                transmit(&batch);
            outlet.cursor = batch.last;
        }
        if (rows.len == 0)
            outlet.cursor = outlet.read_end;
    }
    pump();
}

static void read_spool(void)
{
    uint64_t wanted = spool_skip(&outlet.cursor);
    if (outlet.cursor >= outlet.spooled || outlet.reading)
        return;
    outlet.read_end = MIN(wanted, journal_has(outlet.spooled_ticket) ? outlet.spooled : outlet.committed);
    if (outlet.read_end <= outlet.cursor) {
        journal_ask();
        return;
    }
    outlet.reading = true;
    outlet.read_is_stale = false;
    spool_read(outlet.cursor, outlet.read_end, MIN(outlet.credit, READ_BYTES), send_read, NULL);
}

static void pump(void)
{
    if (outlet.ruled && outlet.credit > 0 && outlet.cursor < outlet.spooled)
        read_spool();
    for (struct batch *batch; (batch = LIST_HEAD_ITEM(&outlet.waiting, batch, node)) && may_send(batch);) {
        transmit(&batch->record);
        remove_oldest(batch);
    }
}

static void retry_read(struct timer *timer)
{
    (void)timer;
    pump();
}

bool outlet_is_full(uint64_t more_messages)
{
    const struct rules_engine_settings *engine = &config->rules_engine;
    size_t most_bytes =
        engine->backpressure_policy == SPILL_TO_DISK ? MEMORY_BEFORE_SPILL : MEMORY_WITHOUT_SPILL;
    return (int64_t)(outlet.waiting_messages + more_messages) >= engine->window_channel_depth ||
           outlet.waiting_bytes >= most_bytes;
}

bool outlet_wants_pause(bool in_mid_read)
{
    bool is_half_full = outlet.waiting_bytes >= MEMORY_BEFORE_SPILL / 2 ||
                        (int64_t)outlet.waiting_messages > config->rules_engine.window_channel_depth / 2;
    if (!is_half_full && outlet.waiting_bytes < ENOUGH_AHEAD)
        outlet.pausing_since = 0;
    if (!is_half_full && (in_mid_read || outlet.waiting_bytes < ENOUGH_AHEAD))
        return false;
    int64_t now = clock_steady();
    if (!outlet.pausing_since)
        outlet.pausing_since = now;
    return outlet.ruled && now - outlet.credited_at < BUSY_WITHIN_MS &&
           now - outlet.pausing_since < LONGEST_PAUSE_MS;
}

static void spill(void)
{
    for (struct batch *batch; (batch = LIST_HEAD_ITEM(&outlet.waiting, batch, node)) && outlet_is_full(0);) {
        if (!batch->record.durable && (journal_is_full() || journal_is_behind()))
            return;
        if (!batch->record.durable)
            journal_ask_soon();
        store(batch);
        remove_oldest(batch);
    }
}

static uint64_t drop_oldest(void)
{
    uint64_t dropped = 0;
    for (struct batch *batch; (batch = LIST_HEAD_ITEM(&outlet.waiting, batch, node));) {
        if ((int64_t)outlet.waiting_messages <= config->rules_engine.window_channel_depth &&
            outlet.waiting_bytes <= MEMORY_WITHOUT_SPILL)
            break;
        if (batch->record.durable && batch->need != BATCH_MARKER) {
            spool_remove(&batch->record);
            batch->ticket = journal_ticket();
        }
        dropped += messages_in(batch);
        remove_oldest(batch);
    }
    return dropped;
}

uint64_t outlet_add(struct batch_record record, enum batch_need need)
{
    struct batch borrowed = {.record = record, .need = need};
    if (need != BATCH_FLEETING)
        store(&borrowed);
    if (!outlet.waiting.first && may_send(&borrowed)) {
        transmit(&borrowed.record);
        note_spooled(&borrowed);
        return 0;
    }

    if (!outlet.waiting.first && !outlet_lag().messages)
        outlet.oldest_at = time_of(&record);
    struct batch *batch = xmalloc(sizeof(*batch) + record.records.len);
    *batch = borrowed;
    batch->record.records.data = memcpy(batch->records, record.records.data, record.records.len);
    list_append(&outlet.waiting, &batch->node);
    outlet.waiting_messages += messages_in(batch);
    outlet.waiting_bytes += sizeof(*batch) + record.records.len;

    enum backpressure_policy policy = config->rules_engine.backpressure_policy;
    if (policy == SPILL_TO_DISK)
        spill();
    return policy == DROP_OLDEST ? drop_oldest() : 0;
}

void outlet_store_all(void)
{
    LIST_EACH(batch, &outlet.waiting, batch, node) {
        store(batch);
        remove_oldest(batch);
    }
}

void outlet_before_commit(void)
{
    outlet.committing = outlet.spooled;
}

void outlet_after_commit(void)
{
    outlet.committed = outlet.committing;
    pump();
    if (config->rules_engine.backpressure_policy == SPILL_TO_DISK)
        spill();
}

void outlet_pause(void)
{
    outlet.ruled = NULL;
    outlet.read_is_stale = true;
    outlet.cursor = outlet.first_sent = 0;
    outlet.credit = 0;
}

void outlet_resume(struct peer *ruled, const struct resume_record *resume)
{
    outlet_pause();
    outlet.ruled = ruled;
    spool_resume(resume->positions);
    outlet_credit(resume->credit);
}

void outlet_credit(uint64_t bytes)
{
    outlet.credit += (int64_t)bytes;
    outlet.credited_at = clock_steady();
    pump();
}

/* A checkpoint that holds a batch sent over this link holds all that came before it, of whatever epoch. */
void outlet_confirm(struct position position)
{
    bool sent_here =
        outlet.first_sent && position.sequence >= outlet.first_sent && position.sequence <= outlet.cursor;
    uint64_t messages = spool_forget(position, sent_here);
    if (messages >= MESSAGES_WORTH_FREEING ||
        (messages && (outlet.sent_bytes >= BYTES_WORTH_FREEING || journal_is_tight()))) {
        outlet.sent_bytes = 0;
        journal_ask();
    }
}
