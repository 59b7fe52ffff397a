#include "sinkd/framed/cql.h"

#include "proto/mqtt/wire.h"

enum { VERSION = 4, FROM_SERVER = 0x80, HEADER_LEN = 9, UUID_LEN = 16 };
enum { COMPRESSED = 0x01, TRACED = 0x02, HAS_PAYLOAD = 0x04, HAS_WARNINGS = 0x08 };
enum { ONE_TABLE = 0x01 };
enum { MOST_DEPTH = 16, MOST_PARTS = 2000 };

size_t cql_measure(struct bytes received)
{
    if (received.len && (uint8_t)received.data[0] != (FROM_SERVER | VERSION))
        return SIZE_MAX;
    struct wire in = {received};
    wire_take(&in, HEADER_LEN - 4);
    size_t len = wire_number(&in, 4);
    return in.bad ? 0 : HEADER_LEN + MIN(len, INT32_MAX);
}

static void skip_extras(struct wire *in, unsigned flags)
{
    wire_take(in, flags & TRACED ? UUID_LEN : 0);
    for (size_t left = flags & HAS_WARNINGS ? wire_number(in, 2) : 0; left && !in->bad; left--)
        wire_binary(in);
    for (size_t left = flags & HAS_PAYLOAD ? wire_number(in, 2) : 0; left && !in->bad; left--) {
        wire_binary(in);
        uint32_t len = wire_number(in, 4);
        wire_take(in, len > INT32_MAX ? 0 : len);
    }
}

bool cql_read_reply(struct bytes frame, struct cql_reply *out)
{
    struct wire in = {bytes_skip(frame, 1)};
    unsigned flags = wire_number(&in, 1);
    out->stream = wire_number(&in, 2);
    out->opcode = wire_number(&in, 1);
    wire_take(&in, 4);
    skip_extras(&in, flags);
    out->code = out->opcode == CQL_ERROR || out->opcode == CQL_RESULT ? wire_number(&in, 4) : 0;
    out->rest = out->opcode == CQL_ERROR ? wire_binary(&in) : in.rest;
    out->keyspace =
        out->opcode == CQL_ERROR && out->code == CQL_FUNCTION_FAILURE ? wire_binary(&in) : BYTES("");
    return !in.bad && !(flags & COMPRESSED);
}

/* How many types follow this one's id; -1 if it is none that can be written. */
static int64_t count_parts(struct wire *in, enum cql_type_id id)
{
    switch (id) {
    case CQL_LIST:
    case CQL_SET:
        return 1;
    case CQL_MAP:
        return 2;
    case CQL_UDT:
        wire_binary(in);
        wire_binary(in);
        return wire_number(in, 2);
    case CQL_TUPLE:
        return wire_number(in, 2);
    default:
        return (id >= CQL_ASCII && id <= CQL_INT) || (id >= CQL_TIMESTAMP && id <= CQL_TINYINT) ? 0 : -1;
    }
}

static bool read_type(struct arena *arena, struct wire *in, bool is_named, int depth, struct cql_type *out)
{
    *out = (struct cql_type){.name = is_named ? wire_binary(in) : BYTES("")};
    out->id = wire_number(in, 2);
    int64_t count = count_parts(in, out->id);
    if (count < 0 || count > MOST_PARTS || depth > MOST_DEPTH || in->bad)
        return false;
    struct cql_type *parts = arena_alloc(arena, (size_t)count * sizeof(*parts));
    out->parts = parts;
    for (; out->count < (size_t)count; out->count++)
        if (!read_type(arena, in, out->id == CQL_UDT, depth + 1, &parts[out->count]))
            return false;
    return true;
}

bool cql_read_prepared(struct arena *arena, struct bytes rest, struct cql_prepared *out, struct error *err)
{
    struct wire in = {rest};
    out->id = wire_binary(&in);
    uint32_t flags = wire_number(&in, 4);
    out->count = wire_number(&in, 4);
    wire_take(&in, 2 * (size_t)wire_number(&in, 4)); /* which of them make the partition key */
    in.bad |= out->count > MOST_PARTS;
    struct cql_type *markers = arena_alloc(arena, in.bad ? 0 : out->count * sizeof(*markers));
    out->markers = markers;
    for (size_t i = 0; i < out->count && !in.bad; i++) {
        if (i == 0 || !(flags & ONE_TABLE)) {
            wire_binary(&in);
            wire_binary(&in);
        }
        if (!read_type(arena, &in, true, 0, &markers[i]) && !in.bad)
            return error_set(err, ERR_INVALID,
                             "%.*s: its type cannot be bound; write fromJson(${...}) for it",
                             SHOW(bytes_head_of_text(markers[i].name, 128)));
    }
    return !in.bad || error_set(err, ERR_INVALID, "the server's account of the statement cannot be read");
}

size_t cql_begin(struct buffer *out)
{
    wire_add_number(out, 0, 4);
    return out->len;
}

size_t cql_begin_frame(struct buffer *out, unsigned stream, enum cql_opcode opcode)
{
    wire_add_number(out, VERSION << 8, 2);
    wire_add_number(out, stream, 2);
    wire_add_number(out, opcode, 1);
    return cql_begin(out);
}

void cql_end(struct buffer *out, size_t start)
{
    wire_put_number(out->data + start - 4, (uint32_t)(out->len - start), 4);
}

void cql_add_long(struct buffer *out, uint64_t number)
{
    wire_add_number(out, (uint32_t)(number >> 32), 4);
    wire_add_number(out, (uint32_t)number, 4);
}

void cql_add_bytes(struct buffer *out, struct bytes b)
{
    wire_add_number(out, (uint32_t)b.len, 4);
    buffer_add(out, b);
}
