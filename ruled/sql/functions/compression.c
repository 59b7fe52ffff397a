#include "common/compression.h"

#include "ruled/sql/functions/catalog.h"

enum { WORK_TO_PACK = 8 * KIB, WORK_TO_PACK_A_BYTE = 4, WORK_TO_UNPACK = 256 };

static enum compression method_of(const struct call *call)
{
    return call->count > 1 ? choice_arg(call, 1, COMPRESSION_NAMES) : call->function->variant;
}

static struct value pack(const struct call *call)
{
    enum compression method = method_of(call);
    if (!spend(call->run, WORK_TO_PACK + (uint64_t)call->args[0].len * WORK_TO_PACK_A_BYTE))
        return UNDEFINED;
    struct error why;
    struct buffer *text = text_begin();
    return compression_pack(method, string_arg(call, 0), text, &why) ? text_end(call->run, text)
                                                                     : fail(call->run, "%s", why.message);
}

static struct value unpack(const struct call *call)
{
    enum compression method = method_of(call);
    if (!spend(call->run, WORK_TO_UNPACK))
        return UNDEFINED;
    struct error why;
    struct buffer *text = text_begin();
    size_t most = (size_t)MIN(call->run->work_left, MAX_UNPACKED);
    if (!compression_unpack_within(method, string_arg(call, 0), most, text, &why))
        fail(call->run, "%s", why.message);
    return text_end(call->run, text); /* which counts the work of a failure too */
}

static const struct function functions[] = {
    {"gzip", "string bytes", pack, "The bytes, compressed as gzip.", "subbits(gzip('hi'), 16)", "8075",
     .variant = COMPRESSION_GZIP},
    {"gunzip", "string bytes", unpack, "The reverse.", "gunzip(gzip('hi'))", "\"hi\"",
     .variant = COMPRESSION_GZIP},
    {"zip", "string bytes", pack, "The bytes, compressed as raw deflate.", "bin2hexstr(zip('hi'))",
     "\"CBC80400\"", .variant = COMPRESSION_FLATE},
    {"unzip", "string bytes", unpack, "The reverse.", "unzip(hexstr2bin('CBC80400'))", "\"hi\"",
     .variant = COMPRESSION_FLATE},
    {"zip_compress", "string bytes", pack, "The bytes, compressed as zlib.", "bin2hexstr(zip_compress('hi'))",
     "\"789CCBC80400013B00D2\"", .variant = COMPRESSION_ZLIB},
    {"zip_uncompress", "string bytes", unpack, "The reverse.", "zip_uncompress(zip_compress('hi'))", "\"hi\"",
     .variant = COMPRESSION_ZLIB},
    {"compress", "string bytes, string method", pack,
     "The bytes, compressed as `zlib`, `gzip`, `flate` or `zstd`.", "bin2hexstr(compress('hi', 'flate'))",
     "\"CBC80400\"", STREAM_ROW},
    {"decompress", "string bytes, string method", unpack, "The reverse.",
     "decompress(compress('hi', 'zstd'), 'zstd')", "\"hi\"", STREAM_ROW},
    {0},
};

const struct function_group compression_functions = {"Compression", functions};
