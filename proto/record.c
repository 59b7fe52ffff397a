#include "proto/record.h"

#include <endian.h>
#include <msgpack.h>

#include "common/json.h"
#include "common/packed.h"

enum { MOST_SLOTS = 20, LONGEST_HEAD = 9 };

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
                        SLOT(row, message.origin.tenant), SLOT(row, exact), SLOT(row, resent)},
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
                        SLOT(verdict_record, retry_after_ms), SLOT(verdict_record, replies)},
    [RECORD_FRAME]   = {SLOT(frame_record, session), SLOT(frame_record, sequence)},
    [RECORD_HELLO]   = {SLOT(hello_record, version), SLOT(hello_record, role), SLOT(hello_record, name),
                        SLOT(hello_record, about)},
    [RECORD_CALL]    = {SLOT(call_record, id), SLOT(call_record, method), SLOT(call_record, arguments)},
    [RECORD_REPLY]   = {SLOT(reply_record, id), SLOT(reply_record, code), SLOT(reply_record, body)},
    [RECORD_ERRAND]  = {SLOT(errand, timeout_ms), SLOT(errand, patience_ms), SLOT(errand, run), SLOT(errand, method),
                        SLOT(errand, reads_answer), SLOT(errand, reply_limit), SLOT(errand, target),
                        SLOT(errand, headers), SLOT(errand, host)},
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

/* Records use few of msgpack's forms. Reading just those, in place, takes a quarter of the time that
 * msgpack_unpack() does, and allocates nothing on a sender's word. */
enum {
    FIXINT_LAST = 0x7f,
    FIXARRAY = 0x90,
    NIL = 0xc0,
    BIN_8 = 0xc4,
    BIN_32 = 0xc6,
    UINT_8 = 0xcc,
    UINT_64 = 0xcf,
    ARRAY_16 = 0xdc
};

struct cursor {
    const uint8_t *at, *end;
};

/* A big-endian number of 1, 2, 4 or 8 bytes. */
static bool read_sized(struct cursor *in, int size_class, uint64_t *out)
{
    size_t size = (size_t)1 << size_class;
    uint64_t word = 0;
    if ((size_t)(in->end - in->at) >= sizeof(word))
        memcpy(&word, in->at, sizeof(word));
    else if ((size_t)(in->end - in->at) >= size)
        memcpy(&word, in->at, size);
    else
        return false;
    *out = be64toh(word) >> (64 - 8 * size);
    in->at += size;
    return true;
}

/* Either a number, or with *data set, the length of a byte string. Nil is zero and no data. */
static bool read_item(struct cursor *in, uint64_t *number, const char **data)
{
    if (in->at == in->end)
        return false;
    uint8_t form = *in->at++;
    *number = form <= FIXINT_LAST ? form : 0;
    if (form >= UINT_8 && form <= UINT_64)
        return read_sized(in, form - UINT_8, number);
    if (form < BIN_8 || form > BIN_32)
        return form <= FIXINT_LAST || form == NIL;
    if (!read_sized(in, form - BIN_8, number) || *number > (size_t)(in->end - in->at))
        return false;
    *data = (const char *)in->at;
    in->at += *number;
    return true;
}

static bool read_head(struct cursor *in, uint64_t *count, enum record_type *type)
{
    uint8_t form = *in->at++;
    *count = form & 0x0f;
    if (form == ARRAY_16 ? !read_sized(in, 1, count) : (form & 0xf0) != FIXARRAY)
        return false;
    if (*count == 0 || in->at == in->end || *in->at >= RECORD_TYPES)
        return false;
    *type = *in->at++;
    return true;
}

__attribute__((flatten)) bool record_read(struct bytes *rest, struct record *out)
{
    const uint8_t *start = (const uint8_t *)rest->data;
    if (rest->len == 0)
        return false;
    struct cursor in = {start, start + rest->len};
    uint64_t count;
    if (!read_head(&in, &count, &out->type))
        return false;
    out->row.message.origin.peer = (struct bytes){0}; /* the one part of a row that does not travel */

    const struct slot *slot = layouts[out->type];
    for (uint64_t item = 1; item < count || slot->type != SLOT_END; item++, slot += slot->type != SLOT_END) {
        uint64_t number = 0;
        const char *data = NULL;
        if (item < count && !read_item(&in, &number, &data))
            return false;
        void *field = (void *)slot_in(&out->row, *slot);
        if (slot->type == SLOT_NUMBER)
            *(uint64_t *)field = number;
        else if (slot->type == SLOT_BYTES)
            *(struct bytes *)field = (struct bytes){data, data ? number : 0};
    }
    out->whole = bytes_head(*rest, (size_t)(in.at - start));
    *rest = bytes_skip(*rest, out->whole.len);
    return true;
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

struct bytes row_object_text(const struct row *row)
{
    bool is_object = !(row->message.flags & ROW_UNTOUCHED) && bytes_start(row->body, BYTES("{"));
    return is_object ? row->body : (struct bytes){0};
}
