#include "proto/record.h"

#include "common/json.h"
#include "common/packed.h"

enum { MOST_SLOTS = 16, LONGEST_HEAD = 9, ZONE_CHUNK = 16 * KIB };

struct slot {
    uint8_t offset;
    enum __attribute__((packed)) { SLOT_END, SLOT_NUMBER, SLOT_BYTES } type;
};

/* clang-format off */
#define SLOT(tag, member) {offsetof(struct tag, member), \
    _Generic(((struct tag *)0)->member, struct bytes: SLOT_BYTES, uint64_t: SLOT_NUMBER, int64_t: SLOT_NUMBER)}

/* Slots that are often empty come last, where they cost nothing. */
static const struct slot layouts[RECORD_TYPES][MOST_SLOTS] = {
    [RECORD_TIME]    = {SLOT(time_record, time)},
    [RECORD_ORIGIN]  = {SLOT(origin, clientid), SLOT(origin, peer), SLOT(origin, username), SLOT(origin, tenant)},
    [RECORD_PUBLISH] = {SLOT(message, topic), SLOT(message, payload), SLOT(message, flags),
                        SLOT(message, properties)},
    [RECORD_MARKER]  = {SLOT(marker_record, change)},
    [RECORD_ROW]     = {SLOT(row, message.topic), SLOT(row, message.payload), SLOT(row, message.origin.clientid),
                        SLOT(row, message.time), SLOT(row, message.flags), SLOT(row, message.id.high),
                        SLOT(row, message.id.low), SLOT(row, rule), SLOT(row, queued), SLOT(row, body),
                        SLOT(row, message.origin.username), SLOT(row, message.properties),
                        SLOT(row, message.origin.tenant), SLOT(row, exact)},
    [RECORD_BATCH]   = {SLOT(batch_record, epoch), SLOT(batch_record, first), SLOT(batch_record, last),
                        SLOT(batch_record, rules), SLOT(batch_record, durable), SLOT(batch_record, records)},
    [RECORD_RESUME]  = {SLOT(resume_record, positions), SLOT(resume_record, credit)},
    [RECORD_CREDIT]  = {SLOT(credit_record, bytes)},
    [RECORD_CONFIRM] = {SLOT(position, epoch), SLOT(position, sequence)},
    [RECORD_DEFINE]  = {SLOT(define_record, target), SLOT(define_record, connector_id),
                        SLOT(define_record, connector), SLOT(define_record, action)},
    [RECORD_FORGET]  = {SLOT(forget_record, target)},
    [RECORD_LEASE]   = {SLOT(lease_record, id), SLOT(lease_record, target), SLOT(lease_record, count),
                        SLOT(lease_record, rows), SLOT(lease_record, ordered)},
    [RECORD_VERDICT] = {SLOT(verdict_record, lease), SLOT(verdict_record, verdicts), SLOT(verdict_record, reasons),
                        SLOT(verdict_record, retry_after_ms)},
    [RECORD_FRAME]   = {SLOT(frame_record, session), SLOT(frame_record, sequence)},
    [RECORD_HELLO]   = {SLOT(hello_record, version), SLOT(hello_record, role), SLOT(hello_record, name),
                        SLOT(hello_record, about)},
    [RECORD_CALL]    = {SLOT(call_record, id), SLOT(call_record, method), SLOT(call_record, arguments)},
    [RECORD_REPLY]   = {SLOT(reply_record, id), SLOT(reply_record, code), SLOT(reply_record, body)},
};
/* clang-format on */

static const void *slot_in(const void *fields, struct slot slot)
{
    return (const char *)fields + slot.offset;
}

static int write_at_cursor(void *cursor, const char *data, size_t len)
{
    *(char **)cursor = mempcpy(*(char **)cursor, data, len);
    return 0;
}

__attribute__((flatten)) void record_write(struct buffer *out, enum record_type type, const void *fields)
{
    const struct slot *layout = layouts[type];
    size_t count = 0, size = (size_t)MOST_SLOTS * LONGEST_HEAD;
    for (size_t i = 0; layout[i].type != SLOT_END; i++) {
        const void *field = slot_in(fields, layout[i]);
        bool is_bytes = layout[i].type == SLOT_BYTES;
        if (is_bytes ? ((const struct bytes *)field)->data != NULL : *(const uint64_t *)field != 0)
            count = i + 1;
        size += is_bytes ? ((const struct bytes *)field)->len : 0;
    }

    char *cursor = buffer_room(out, size);
    msgpack_packer packer = {&cursor, write_at_cursor};
    msgpack_pack_array(&packer, count + 1);
    msgpack_pack_uint8(&packer, (uint8_t)type);
    for (size_t i = 0; i < count; i++) {
        const struct bytes *b = slot_in(fields, layout[i]);
        if (layout[i].type == SLOT_NUMBER)
            msgpack_pack_uint64(&packer, *(const uint64_t *)slot_in(fields, layout[i]));
        else if (b->data)
            msgpack_pack_bin_with_body(&packer, b->data, b->len);
        else
            msgpack_pack_nil(&packer);
    }
    out->len = (size_t)(cursor - out->data);
}

/* `in` is NULL for a slot that was left out. */
static bool read_slot(const msgpack_object *in, struct slot slot, void *fields)
{
    void *field = (void *)slot_in(fields, slot);
    if (slot.type == SLOT_NUMBER) {
        *(uint64_t *)field = in ? in->via.u64 : 0;
        return !in || in->type == MSGPACK_OBJECT_POSITIVE_INTEGER;
    }
    bool present = in && in->type == MSGPACK_OBJECT_BIN;
    *(struct bytes *)field = present ? (struct bytes){in->via.bin.ptr, in->via.bin.size} : (struct bytes){0};
    return present || !in || in->type == MSGPACK_OBJECT_NIL;
}

static bool unpack(struct record_reader *reader, msgpack_object *out, size_t *len)
{
    if (!reader->zone.chunk_size)
        msgpack_zone_init(&reader->zone, ZONE_CHUNK);
    else if (reader->zone.chunk_list.free < (MOST_SLOTS + 1) * sizeof(*out))
        msgpack_zone_clear(&reader->zone);
    return msgpack_unpack(reader->rest.data, reader->rest.len, len, &reader->zone, out) >=
           MSGPACK_UNPACK_EXTRA_BYTES;
}

bool record_read(struct record_reader *reader, struct record *out)
{
    msgpack_object array;
    size_t len = 0;
    if (!reader->rest.len || !unpack(reader, &array, &len) || array.type != MSGPACK_OBJECT_ARRAY ||
        array.via.array.size == 0)
        return false;
    const msgpack_object *items = array.via.array.ptr;
    if (items[0].type != MSGPACK_OBJECT_POSITIVE_INTEGER || items[0].via.u64 >= RECORD_TYPES)
        return false;

    out->type = (enum record_type)items[0].via.u64;
    out->row.message.origin.peer = (struct bytes){0}; /* the one part of a row that does not travel */
    const struct slot *layout = layouts[out->type];
    for (size_t i = 0; layout[i].type != SLOT_END; i++)
        if (!read_slot(i + 1 < array.via.array.size ? &items[i + 1] : NULL, layout[i], &out->row))
            return false;
    out->whole = bytes_head(reader->rest, len);
    reader->rest = bytes_skip(reader->rest, len);
    return true;
}

void record_reader_release(struct record_reader *reader)
{
    if (reader->zone.chunk_size)
        msgpack_zone_destroy(&reader->zone);
}

struct value row_value(const struct row *row, struct arena *arena)
{
    struct value value;
    struct error ignored;
    if (row->exact.len ? value_unpack(arena, row->exact, &value)
                       : json_parse(arena, row->body, &value, &ignored))
        return value;
    return value_string(row->body);
}
