#include <openssl/evp.h>
#include <zlib.h>

#include "common/encode.h"
#include "ruled/sql/functions/catalog.h"

enum { WORK_PER_HASH = 256 };

static const struct algorithm {
    const char *name, *in_openssl;
} algorithms[] = {
    {"md5", "MD5"},
    {"sha", "SHA1"},
    {"sha1", "SHA1"},
    {"sha224", "SHA224"},
    {"sha256", "SHA256"},
    {"sha384", "SHA384"},
    {"sha512", "SHA512"},
    {"sha3_224", "SHA3-224"},
    {"sha3_256", "SHA3-256"},
    {"sha3_384", "SHA3-384"},
    {"sha3_512", "SHA3-512"},
    {"blake2b", "BLAKE2B-512"},
    {"blake2s", "BLAKE2S-256"},
    {"ripemd160", "RIPEMD160"},
};

static void *find_algorithm(struct bytes name, struct error *err)
{
    for (size_t i = 0; i < ARRAY_LEN(algorithms); i++)
        if (bytes_is_nocase(name, algorithms[i].name))
            return (void *)&algorithms[i];
    struct nearest nearest = {.wanted = name};
    for (size_t i = 0; i < ARRAY_LEN(algorithms); i++)
        nearest_offer(&nearest, algorithms[i].name);
    error_set(err, ERR_INVALID, "there is no hash '%.*s'%s", SHOW(bytes_head(name, 40)),
              nearest_hint(&nearest).text);
    return NULL;
}

static const struct preparer algorithm_by_name = {.argument = 0, .prepare = find_algorithm};

static struct value digest(struct run *run, const struct algorithm *algorithm, struct bytes bytes)
{
    static _Thread_local EVP_MD *fetched[ARRAY_LEN(algorithms)]; /* a fetch costs more than a short hash */
    EVP_MD **method = &fetched[algorithm - algorithms];
    if (!*method)
        *method = EVP_MD_fetch(NULL, algorithm->in_openssl, NULL);
    unsigned char sum[EVP_MAX_MD_SIZE];
    unsigned len;
    if (!spend(run, WORK_PER_HASH) || !*method ||
        !EVP_Digest(bytes.data, bytes.len, sum, &len, *method, NULL))
        return fail(run, "OpenSSL does not offer %s here", algorithm->in_openssl);
    struct buffer *text = text_begin();
    encode_hex(text, (struct bytes){(const char *)sum, len});
    return text_end(run, text);
}

static struct value hash_as_named(const struct call *call)
{
    return digest(call->run, find_algorithm(bytes_of(call->function->name), call->run->err),
                  string_arg(call, 0));
}

static struct value sql_hash(const struct call *call)
{
    return digest(call->run, call->prepared, string_arg(call, 1));
}

static struct value sql_crc32(const struct call *call)
{
    struct bytes bytes = string_arg(call, 0);
    return value_text(
        arena_printf(call->run->arena, "%lx", crc32_z(0, (const Bytef *)bytes.data, bytes.len)));
}

static const struct function functions[] = {
    {"md5", "string bytes", hash_as_named, "MD5, in hex.", "md5('abc')",
     "\"900150983cd24fb0d6963f7d28e17f72\""},
    {"sha", "string bytes", hash_as_named, "SHA-1, in hex.", "substr(sha('abc'), 0, 8)", "\"a9993e36\""},
    {"sha256", "string bytes", hash_as_named, "SHA-256, in hex.", "substr(sha256('abc'), 0, 8)",
     "\"ba7816bf\""},
    {"hash", "string algorithm, string bytes", sql_hash,
     "In hex: `md5`, `sha1`, `sha224` to `sha512`, `sha3_224` to `sha3_512`, `blake2b`, `blake2s` or "
     "`ripemd160`.",
     "substr(hash('sha3_256', 'abc'), 0, 8)", "\"3a985da7\"", .preparer = &algorithm_by_name},
    {"sha1", "string bytes", hash_as_named, "SHA-1, in hex.", "substr(sha1('abc'), 0, 8)", "\"a9993e36\"",
     STREAM_ROW},
    {"sha384", "string bytes", hash_as_named, "SHA-384, in hex.", "substr(sha384('abc'), 0, 8)",
     "\"cb00753f\"", STREAM_ROW},
    {"sha512", "string bytes", hash_as_named, "SHA-512, in hex.", "substr(sha512('abc'), 0, 8)",
     "\"ddaf35a1\"", STREAM_ROW},
    {"crc32", "string bytes", sql_crc32, "CRC-32, in hex without leading zeros.", "crc32('123456789')",
     "\"cbf43926\"", STREAM_ROW},
    {0},
};

const struct function_group hash_functions = {"Hashes", functions};
