#include "mqttd/feed/spool.h"

#include "common/vector.h"
#include "mqttd/journal.h"

enum { MOST_ROWS = 1024 };

/* An epoch's stored batches. */
struct span {
    uint64_t epoch, start;
    uint64_t end;       /* the last one's key */
    uint64_t forgotten; /* none is left up to here */
    uint64_t covered;   /* ruled said that it has them up to here */
};

static VECTOR(struct span) spans; /* oldest first; the last is this boot's */

static bool held;

static void add_span(uint64_t epoch, uint64_t start, uint64_t end)
{
    VECTOR_ADD(&spans, (struct span){.epoch = epoch, .start = start, .end = end, .forgotten = start - 1});
}

static void load_span(void *last, const struct value *columns)
{
    add_span(columns[0].large, columns[1].large, columns[2].large);
    *(uint64_t *)last = columns[2].large;
}

/* Hops from the end of each epoch to the end of the one before, so the size of the backlog does not matter.
 */
bool spool_open(uint64_t epoch, uint64_t *last, struct error *err)
{
    *last = 0;
    if (!store_scan(
            journal_store(),
            "WITH RECURSIVE ends (key) AS (SELECT max(last) FROM feed UNION"
            "    SELECT (SELECT max(last) FROM feed WHERE last < (SELECT start FROM feed WHERE last = key))"
            "    FROM ends)"
            " SELECT epoch, start, last FROM ends CROSS JOIN feed ON last = key ORDER BY key",
            load_span, last, err))
        return false;
    add_span(epoch, *last + 1, *last);
    return true;
}

void spool_add(const struct batch_record *batch)
{
    struct span *span = &spans.items[spans.count - 1];
    span->end = MAX(span->end, batch->last);
    store_write(journal_store(), "REPLACE INTO feed VALUES (?, ?, ?, ?, ?, ?)", SQL_INT(batch->last),
                SQL_INT(batch->first), SQL_INT(batch->epoch), SQL_INT(span->start), SQL_INT(batch->rules),
                SQL_BLOB(batch->records));
}

static void remove_range(uint64_t first, uint64_t last)
{
    store_forget(journal_store(), "DELETE FROM feed WHERE last BETWEEN ? AND ?", SQL_INT(first),
                 SQL_INT(last));
}

void spool_remove(const struct batch_record *batch)
{
    remove_range(batch->first, batch->last);
}

static struct span *find_span(uint64_t epoch)
{
    VECTOR_EACH(span, &spans)
        if (span->epoch == epoch)
            return span;
    return NULL;
}

uint64_t spool_forget(struct position position, bool and_older)
{
    struct span *named = find_span(position.epoch);
    uint64_t count = 0;
    for (struct span *span = and_older ? spans.items : named; named && span <= named; span++) {
        uint64_t last = MIN(position.sequence, span->end);
        if (last <= span->forgotten)
            continue;
        if (!held)
            remove_range(span->start, last);
        count += last - span->forgotten;
        span->forgotten = last;
    }
    return count;
}

void spool_hold(bool is_held)
{
    VECTOR_EACH(span, &spans)
        if (held && !is_held && span->forgotten >= span->start)
            remove_range(span->start, span->forgotten);
    held = is_held;
}

void spool_resume(struct bytes positions)
{
    VECTOR_EACH(span, &spans)
        span->covered = 0;
    for (struct position position; positions.len >= sizeof(position);
         positions = bytes_skip(positions, sizeof(position))) {
        memcpy(&position, positions.data, sizeof(position));
        struct span *span = find_span(position.epoch);
        if (span)
            span->covered = position.sequence;
    }
}

uint64_t spool_skip(uint64_t *cursor)
{
    VECTOR_EACH(span, &spans) {
        uint64_t unwanted = MIN(MAX(span->covered, span->forgotten), span->end);
        *cursor = MAX(*cursor, unwanted);
        if (*cursor < span->end)
            return span->end;
    }
    return *cursor;
}

void spool_read(uint64_t cursor, uint64_t end, int64_t bytes, store_rows_fn *done, void *context)
{
    store_read(journal_store(), done, context,
               "WITH RECURSIVE page (key, size) AS (SELECT ?1, 0 UNION ALL"
               "    SELECT last, size + length(records) FROM page, feed"
               "    WHERE last = (SELECT min(last) FROM feed WHERE last > key) AND last <= ?2 AND size < ?3 "
               "LIMIT ?4)"
               " SELECT epoch, first, last, rules, records FROM feed"
               " WHERE last > ?1 AND last <= (SELECT max(key) FROM page) ORDER BY last",
               SQL_INT(cursor), SQL_INT(end), SQL_INT(bytes), SQL_INT(MOST_ROWS));
}

struct batch_record spool_batch(struct value row)
{
    const struct value *columns = row.items;
    return (struct batch_record){.epoch = columns[0].large,
                                 .first = columns[1].large,
                                 .last = columns[2].large,
                                 .rules = columns[3].large,
                                 .durable = true,
                                 .records = value_bytes(columns[4])};
}
