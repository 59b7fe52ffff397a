#include "apid/auth.h"

#include <sodium.h>

#include "common/encode.h"
#include "common/file.h"
#include "common/log.h"

enum { GENERATED_KEY_BYTES = 24, SHORT_KEY_LEN = 16 };

/* Digests are compared, not keys, so that not even the key's length shows. */
struct digest {
    unsigned char bytes[crypto_generichash_BYTES];
};

static struct digest key_digest;

static struct digest digest_of(struct bytes text)
{
    struct digest digest;
    crypto_generichash(digest.bytes, sizeof(digest), (const unsigned char *)text.data, text.len, NULL, 0);
    return digest;
}

static bool is_the_key(struct bytes text)
{
    return sodium_memcmp(digest_of(text).bytes, key_digest.bytes, sizeof(key_digest)) == 0;
}

static bool generate_key(struct arena *arena, const char *path, struct bytes *key, struct error *err)
{
    char random[GENERATED_KEY_BYTES];
    random_fill(random, sizeof(random));
    SCOPED(buffer) line = {0};
    encode_hex(&line, (struct bytes){random, sizeof(random)});
    *key = arena_copy(arena, buffer_bytes(&line));
    buffer_add_char(&line, '\n');
    log_info("generating an API key into %s", path);
    return file_replace(path, buffer_bytes(&line), 0600, err);
}

static bool read_key(struct arena *arena, const char *path, struct bytes *key, struct error *err)
{
    if (!file_read(arena, path, key, err))
        return err->code == ERR_NOT_FOUND && generate_key(arena, path, key, err);
    *key = bytes_trim(bytes_start(*key, BYTES("\xef\xbb\xbf")) ? bytes_skip(*key, 3) : *key);
    /* A damaged file must not leave a key that anyone could guess. */
    if (key->len < SHORT_KEY_LEN || memchr(key->data, '\0', key->len)) {
        log_warn("%s holds no key of at least %d characters; replacing it", path, SHORT_KEY_LEN);
        return generate_key(arena, path, key, err);
    }
    return true;
}

bool auth_open(const char *dir, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct bytes key = bytes_trim(bytes_of(getenv("WEIR_API_KEY")));
    if (!key.len && !read_key(&arena, arena_printf(&arena, "%s/api.key", dir), &key, err))
        return false;
    if (key.len < SHORT_KEY_LEN)
        log_warn("WEIR_API_KEY is short enough to guess; use at least %d characters", SHORT_KEY_LEN);
    key_digest = digest_of(key);
    return true;
}

/* The key may be the whole of "name:secret", the secret under any name, or the name with no secret. */
static bool basic_holds_the_key(struct bytes encoded)
{
    SCOPED(buffer) pair = {0};
    if (!decode_base64(&pair, encoded))
        return false;
    struct bytes secret = buffer_bytes(&pair);
    struct bytes name = bytes_cut(&secret, ':');
    return is_the_key(buffer_bytes(&pair)) || is_the_key(secret.len ? secret : name);
}

enum access auth_check(struct bytes header)
{
    struct bytes scheme = bytes_cut(&header, ' ');
    struct bytes credentials = bytes_trim(header);
    bool proven = (bytes_is_nocase(scheme, "Bearer") && is_the_key(credentials)) ||
                  (bytes_is_nocase(scheme, "Basic") && basic_holds_the_key(credentials));
    return proven ? ADMINISTRATOR : ANYONE;
}
