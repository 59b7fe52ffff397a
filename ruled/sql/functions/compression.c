#define ZLIB_CONST
#include <zlib.h>

#include "ruled/sql/functions/catalog.h"

enum { MAX_INFLATED = 32 * MIB, CHUNK = 16 * KIB, MEMORY_LEVEL = 8 };
enum { WORK_TO_DEFLATE = 8 * KIB, WORK_TO_DEFLATE_A_BYTE = 4, WORK_TO_INFLATE = 256 };

enum format { RAW, ZLIB, GZIP, FORMATS };
static const int window_bits[FORMATS] = {[RAW] = -MAX_WBITS, [ZLIB] = MAX_WBITS, [GZIP] = MAX_WBITS + 16};

/* Passes the argument through a stream that was just reset. */
static struct value pump(const struct call *call, z_stream *stream, int (*step)(z_stream *stream, int flush))
{
    struct buffer *text = text_begin();
    stream->next_in = (const Bytef *)string_arg(call, 0).data;
    stream->avail_in = call->args[0].len;
    int status = Z_OK;
    while (status == Z_OK) {
        stream->next_out = (Bytef *)buffer_room(text, CHUNK);
        stream->avail_out = CHUNK;
        status = step(stream, step == deflate ? Z_FINISH : Z_NO_FLUSH);
        text->len += CHUNK - stream->avail_out;
        if (step == inflate && text->len > MAX_INFLATED)
            return fail(call->run, "the data unpacks to more than %d MiB", (int)(MAX_INFLATED / MIB));
        if (status == Z_STREAM_END && stream->avail_in && call->function->variant == GZIP)
            status = inflateReset(stream); /* gzip files may be joined end to end */
    }
    if (status != Z_STREAM_END)
        fail(call->run, "the data cannot be unpacked: %s", stream->msg ? stream->msg : "it is cut short");
    return text_end(call->run, text);
}

/* Streams are made on first use, and kept: making one costs more than most messages do. */
static struct value pack(const struct call *call)
{
    static _Thread_local z_stream streams[FORMATS];
    z_stream *stream = &streams[call->function->variant];
    int status = stream->state
                     ? deflateReset(stream)
                     : deflateInit2(stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED,
                                    window_bits[call->function->variant], MEMORY_LEVEL, Z_DEFAULT_STRATEGY);
    if (!spend(call->run, WORK_TO_DEFLATE + (uint64_t)call->args[0].len * WORK_TO_DEFLATE_A_BYTE) ||
        status != Z_OK)
        return fail(call->run, "%s", zError(status));
    return pump(call, stream, deflate);
}

static struct value unpack(const struct call *call)
{
    static _Thread_local z_stream stream;
    int bits = window_bits[call->function->variant];
    int status = stream.state ? inflateReset2(&stream, bits) : inflateInit2(&stream, bits);
    if (!spend(call->run, WORK_TO_INFLATE) || status != Z_OK)
        return fail(call->run, "%s", zError(status));
    return pump(call, &stream, inflate);
}

static const struct function functions[] = {
    {"gzip", "string bytes", pack, "The bytes, compressed as gzip.", "subbits(gzip('hi'), 16)", "8075",
     .variant = GZIP},
    {"gunzip", "string bytes", unpack, "The reverse.", "gunzip(gzip('hi'))", "\"hi\"", .variant = GZIP},
    {"zip", "string bytes", pack, "The bytes, compressed as raw deflate.", "bin2hexstr(zip('hi'))",
     "\"CBC80400\"", .variant = RAW},
    {"unzip", "string bytes", unpack, "The reverse.", "unzip(hexstr2bin('CBC80400'))", "\"hi\"",
     .variant = RAW},
    {"zip_compress", "string bytes", pack, "The bytes, compressed as zlib.", "bin2hexstr(zip_compress('hi'))",
     "\"789CCBC80400013B00D2\"", .variant = ZLIB},
    {"zip_uncompress", "string bytes", unpack, "The reverse.", "zip_uncompress(zip_compress('hi'))", "\"hi\"",
     .variant = ZLIB},
    {0},
};

const struct function_group compression_functions = {"Compression", functions};
