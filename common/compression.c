/* The libraries' contexts are made on first use, and kept: making one costs more than most messages do. */
#include "common/compression.h"

#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum { CHUNK = 16 * KIB, MEMORY_LEVEL = 8, ZSTD_MAX_WINDOW_LOG = 25 };

static const int window_bits[] = {
    [COMPRESSION_ZLIB] = MAX_WBITS, [COMPRESSION_GZIP] = MAX_WBITS + 16, [COMPRESSION_FLATE] = -MAX_WBITS};

bool compression_find(struct bytes name, enum compression *found, struct error *err)
{
    struct bytes rest = BYTES(COMPRESSION_NAMES);
    for (*found = 0; rest.data; ++*found) {
        struct bytes known = bytes_cut(&rest, '|');
        if (known.len == name.len && strncasecmp(known.data, name.data, name.len) == 0)
            return true;
    }
    return error_set(err, ERR_INVALID, "there is no compression %.*s; use zlib, gzip, flate or zstd",
                     SHOW(bytes_head_of_text(name, 60)));
}

static bool too_large(size_t most, struct error *err)
{
    return error_set(err, ERR_INVALID, "the data unpacks to more than %g MiB", (double)most / MIB);
}

static bool damaged(struct error *err, const char *why)
{
    return error_set(err, ERR_INVALID, "the data cannot be unpacked: %s", why ? why : "it is cut short");
}

static int zlib_step(z_stream *stream, int (*step)(z_stream *stream, int flush), int flush,
                     struct buffer *out)
{
    stream->next_out = (Bytef *)buffer_room(out, CHUNK);
    stream->avail_out = CHUNK;
    int status = step(stream, flush);
    out->len += CHUNK - stream->avail_out;
    return status;
}

static bool zlib_pack(enum compression method, struct bytes data, struct buffer *out, struct error *err)
{
    static _Thread_local z_stream streams[ARRAY_LEN(window_bits)];
    z_stream *stream = &streams[method];
    int status = stream->state ? deflateReset(stream)
                               : deflateInit2(stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, window_bits[method],
                                              MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    stream->next_in = (const Bytef *)data.data;
    stream->avail_in = (uInt)data.len;
    while (status == Z_OK)
        status = zlib_step(stream, deflate, Z_FINISH, out);
    return status == Z_STREAM_END || error_set(err, ERR_SYSTEM, "%s", zError(status));
}

static bool zlib_unpack(enum compression method, struct bytes data, size_t most, struct buffer *out,
                        struct error *err)
{
    static _Thread_local z_stream stream;
    int bits = window_bits[method];
    int status = stream.state ? inflateReset2(&stream, bits) : inflateInit2(&stream, bits);
    stream.next_in = (const Bytef *)data.data;
    stream.avail_in = (uInt)data.len;
    for (size_t start = out->len; status == Z_OK;) {
        status = zlib_step(&stream, inflate, Z_NO_FLUSH, out);
        if (out->len - start > most)
            return too_large(most, err);
        if (status == Z_STREAM_END && stream.avail_in && method == COMPRESSION_GZIP)
            status = inflateReset(&stream); /* gzip files may be joined end to end */
    }
    return status == Z_STREAM_END || damaged(err, stream.msg);
}

static bool zstd_pack(struct bytes data, struct buffer *out, struct error *err)
{
    static _Thread_local ZSTD_CCtx *context;
    if (!context)
        context = ZSTD_createCCtx();
    size_t room = ZSTD_compressBound(data.len);
    size_t len = ZSTD_compress2(context, buffer_room(out, room), room, data.data, data.len);
    if (ZSTD_isError(len))
        return error_set(err, ERR_SYSTEM, "%s", ZSTD_getErrorName(len));
    out->len += len;
    return true;
}

static bool zstd_unpack(struct bytes data, size_t most, struct buffer *out, struct error *err)
{
    static _Thread_local ZSTD_DCtx *context;
    if (!context)
        context = ZSTD_createDCtx();
    ZSTD_DCtx_reset(context, ZSTD_reset_session_only);
    ZSTD_DCtx_setParameter(context, ZSTD_d_windowLogMax, ZSTD_MAX_WINDOW_LOG);
    ZSTD_inBuffer in = {data.data, data.len};
    for (size_t start = out->len;;) {
        ZSTD_outBuffer room = {buffer_room(out, CHUNK), CHUNK};
        size_t wanted = ZSTD_decompressStream(context, &room, &in);
        out->len += room.pos;
        if (ZSTD_isError(wanted))
            return damaged(err, ZSTD_getErrorName(wanted));
        if (out->len - start > most)
            return too_large(most, err);
        if (in.pos == in.size && (!wanted || room.pos < room.size))
            return !wanted || damaged(err, NULL);
    }
}

bool compression_pack(enum compression method, struct bytes data, struct buffer *out, struct error *err)
{
    return method == COMPRESSION_ZSTD ? zstd_pack(data, out, err) : zlib_pack(method, data, out, err);
}

bool compression_unpack_within(enum compression method, struct bytes data, size_t most, struct buffer *out,
                               struct error *err)
{
    return method == COMPRESSION_ZSTD ? zstd_unpack(data, most, out, err)
                                      : zlib_unpack(method, data, most, out, err);
}

bool compression_unpack(enum compression method, struct bytes data, struct buffer *out, struct error *err)
{
    return compression_unpack_within(method, data, MAX_UNPACKED, out, err);
}
