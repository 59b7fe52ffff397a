#include "ruled/stream/table.h"

#include <math.h>

#include "common/alarm.h"
#include "common/encode.h"
#include "common/list.h"
#include "common/packed.h"
#include "common/vector.h"
#include "ruled/checkpoint.h"

enum { MOST_BYTES = 256 * MIB, ROW_OVERHEAD = 160 };

struct entry {
    struct node node;
    struct bytes packed;
};

/* The rows that have one value in a column, oldest first. */
struct bucket {
    struct bytes value;
    VECTOR(struct entry *) entries;
};

struct index {
    struct bytes column;
    struct map buckets;
};

struct table {
    const struct stream *stream;
    struct node node; /* in .saved */
    struct list entries;
    VECTOR(struct index) indexes;
    size_t bytes;
    struct map changed; /* buckets without entries: the keys to save */
};

static struct list saved;

/* Equal values give equal text. False for one that equals nothing. */
static bool write_key(struct buffer *key, struct value value)
{
    if (value.type == VALUE_FLOAT && value.real == trunc(value.real) && fabs(value.real) < 0x1p63)
        value = value_int((int64_t)value.real);
    value_pack(key, value);
    return value_is_set(value);
}

static struct value row_of(const struct entry *entry, struct arena *arena)
{
    struct value row;
    return value_unpack(arena, entry->packed, &row) ? row : UNDEFINED;
}

static struct bucket *bucket_for(struct map *buckets, struct bytes key)
{
    struct bucket *bucket = MAP_GET(buckets, key, bucket, value);
    if (!bucket) {
        bucket = NEW(bucket);
        bucket->value = bytes_copy(key);
        map_add(buckets, &bucket->value);
    }
    return bucket;
}

static void bucket_free(struct bucket *bucket)
{
    bytes_free(bucket->value);
    free(bucket->entries.items);
    free(bucket);
}

static void free_buckets(struct map *buckets)
{
    MAP_EACH(bucket, buckets, bucket, value)
        bucket_free(bucket);
    map_release(buckets);
    *buckets = (struct map){0};
}

static void index_add(struct index *index, struct entry *entry, struct value row)
{
    SCOPED(buffer) key = {0};
    if (write_key(&key, value_find(row, index->column)))
        VECTOR_ADD(&bucket_for(&index->buckets, buffer_bytes(&key))->entries, entry);
}

static void index_remove(struct index *index, const struct entry *entry, struct value row)
{
    SCOPED(buffer) key = {0};
    if (!write_key(&key, value_find(row, index->column)))
        return;
    struct bucket *bucket = bucket_for(&index->buckets, buffer_bytes(&key));
    uint32_t kept = 0;
    VECTOR_EACH(each, &bucket->entries)
        if (*each != entry)
            bucket->entries.items[kept++] = *each;
    bucket->entries.count = kept;
    if (!kept) {
        map_remove(&index->buckets, &bucket->value);
        bucket_free(bucket);
    }
}

static struct bucket *find(struct table *table, struct bytes column, struct bytes key)
{
    VECTOR_EACH(index, &table->indexes)
        if (bytes_equal(index->column, column))
            return MAP_GET(&index->buckets, key, bucket, value);
    SCOPED(arena) arena = {0};
    struct index index = {bytes_copy(column)};
    LIST_EACH(entry, &table->entries, entry, node) {
        index_add(&index, entry, row_of(entry, &arena));
        arena_reset(&arena);
    }
    VECTOR_ADD(&table->indexes, index);
    return MAP_GET(&index.buckets, key, bucket, value);
}

static struct entry *entry_with_key(struct table *table, struct bytes key)
{
    const char *column = table->stream->options.key;
    struct bucket *bucket = column ? find(table, bytes_of(column), key) : NULL;
    return bucket ? bucket->entries.items[0] : NULL;
}

static void entry_free(struct entry *entry)
{
    bytes_free(entry->packed);
    free(entry);
}

static void remove_entry(struct table *table, struct entry *entry)
{
    SCOPED(arena) arena = {0};
    struct value row = row_of(entry, &arena);
    VECTOR_EACH(index, &table->indexes)
        index_remove(index, entry, row);
    table->bytes -= entry->packed.len + ROW_OVERHEAD;
    list_remove(&table->entries, &entry->node);
    entry_free(entry);
}

static bool read_key(const struct table *table, struct value row, struct buffer *key, struct error *err)
{
    const char *column = table->stream->options.key;
    return !column || write_key(key, value_get(row, column)) ||
           error_set(err, ERR_INVALID, "the row has no %s, which is the table's KEY", column);
}

bool table_put(struct table *table, struct value row, struct error *err)
{
    SCOPED(buffer) key = {0};
    SCOPED(buffer) packed = {0};
    if (!read_key(table, row, &key, err))
        return false;
    value_pack(&packed, row);
    struct entry *old = entry_with_key(table, buffer_bytes(&key));
    if (table->bytes + packed.len + ROW_OVERHEAD > MOST_BYTES + (old ? old->packed.len + ROW_OVERHEAD : 0))
        return error_set(err, ERR_FULL, "the table is at its bound of %d MB", (int)(MOST_BYTES / MIB));
    if (old)
        remove_entry(table, old);
    struct entry *entry = NEW(entry);
    entry->packed = bytes_copy(buffer_bytes(&packed));
    list_append(&table->entries, &entry->node);
    table->bytes += packed.len + ROW_OVERHEAD;
    VECTOR_EACH(index, &table->indexes)
        index_add(index, entry, row);
    return true;
}

struct value table_look_up(const struct source *source, struct bytes column, struct value value,
                           struct arena *arena)
{
    struct table *table = CONTAINER_OF(source, stream, source)->table;
    SCOPED(buffer) key = {0};
    struct bucket *bucket = table && write_key(&key, value) ? find(table, column, buffer_bytes(&key)) : NULL;
    struct builder rows = builder_array(arena);
    /* They are copied, since the rule's own sink may change the table while they are in use. */
    for (uint32_t i = 0; bucket && i < bucket->entries.count; i++)
        builder_add(
            &rows,
            row_of(&(struct entry){.packed = arena_copy(arena, bucket->entries.items[i]->packed)}, arena));
    return rows.value;
}

static const char *alarm_name(const struct table *table, struct arena *arena)
{
    return arena_printf(arena, "table_full:%.*s", SHOW(table->stream->source.name));
}

struct table *table_new(const struct stream *stream)
{
    struct table *table = NEW(table);
    table->stream = stream;
    if (stream->options.type == TYPE_MEMORY)
        list_append(&saved, &table->node);
    return table;
}

void table_free(struct table *table)
{
    if (!table)
        return;
    SCOPED(arena) arena = {0};
    if (list_holds(&saved, &table->node)) {
        list_remove(&saved, &table->node);
        alarm_clear(alarm_name(table, &arena));
        store_write(checkpoint_store(), "DELETE FROM table_rows WHERE print = ?",
                    SQL_INT(table->stream->print));
    }
    LIST_EACH(entry, &table->entries, entry, node)
        entry_free(entry);
    VECTOR_EACH(index, &table->indexes) {
        bytes_free(index->column);
        free_buckets(&index->buckets);
    }
    free_buckets(&table->changed);
    free(table->indexes.items);
    free(table);
}

static void save_row(struct table *table, struct bytes key)
{
    const struct entry *entry = entry_with_key(table, key);
    if (entry)
        store_write(checkpoint_store(), "REPLACE INTO table_rows VALUES (?, ?, ?)",
                    SQL_INT(table->stream->print), SQL_BLOB(key), SQL_BLOB(entry->packed));
    else
        store_write(checkpoint_store(), "DELETE FROM table_rows WHERE print = ? AND key = ?",
                    SQL_INT(table->stream->print), SQL_BLOB(key));
}

static void save_changes(bool is_last)
{
    (void)is_last;
    LIST_EACH(table, &saved, table, node) {
        MAP_EACH(changed, &table->changed, bucket, value)
            save_row(table, changed->value);
        free_buckets(&table->changed);
    }
}

static void recover_row(void *context, const struct value *columns)
{
    SCOPED(arena) arena = {0};
    struct value row;
    LIST_EACH(table, &saved, table, node)
        if (table->stream->print == columns[0].large && value_unpack(&arena, value_bytes(columns[1]), &row) &&
            !table_put(table, row, context))
            log_limited(LEVEL_ERROR, "a saved row of table %.*s is lost", SHOW(table->stream->source.name));
}

bool tables_recover(struct error *err)
{
    checkpoint_add_saver(save_changes);
    return store_scan(checkpoint_store(), "SELECT print, row FROM table_rows ORDER BY rowid", recover_row,
                      &(struct error){0}, err);
}

static bool apply(struct table *table, struct value row, bool deletes, struct error *err)
{
    SCOPED(buffer) key = {0};
    if (row.type == VALUE_STRING)
        return error_set(err, ERR_INVALID, "%.*s", SHOW(value_bytes(row)));
    if (!read_key(table, row, &key, err) || (!deletes && !table_put(table, row, err)))
        return false;
    struct entry *deleted = deletes ? entry_with_key(table, buffer_bytes(&key)) : NULL;
    if (deleted) {
        SCOPED(arena) arena = {0};
        remove_entry(table, deleted);
        alarm_clear(alarm_name(table, &arena));
    }
    bucket_for(&table->changed, buffer_bytes(&key));
    checkpoint_soon();
    return true;
}

void tables_take(struct input *input)
{
    LIST_EACH(table, &saved, table, node) {
        if (!stream_reads(table->stream, input_as_fed(input)))
            continue;
        EACH_ITEM(row, stream_rows(table->stream, input)) {
            struct error err;
            if (apply(table, *row, bytes_is(input->message->properties, "delete"), &err))
                continue;
            log_limited(LEVEL_WARN, "table %.*s refuses a row: %s", SHOW(table->stream->source.name),
                        err.message);
            if (err.code == ERR_FULL)
                alarm_raise(alarm_name(table, input->arena), "%s", err.message);
        }
    }
}
