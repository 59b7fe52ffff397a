#include "common/password.h"

#include <crypt.h>
#include <sodium.h>

#include "common/encode.h"
#include "common/log.h"

#define SECRET_PREFIX "$secret$"
#define ARGON_PREFIX "$argon2id$v=19$"

enum { PASSES = 2, MEMORY = 19 * MIB, DIGEST_SIZE = crypto_hash_sha512_BYTES, BCRYPT_LEN = 60 };
/* An imported hash holds up every other login for as long as it takes. */
enum { MOST_ROUNDS = 250000, MOST_PASSES = 8, MOST_KIB = 128 * 1024, MOST_LANES = 8, MOST_BCRYPT_COST = 12 };

static const uint8_t *raw(struct bytes b)
{
    return (const uint8_t *)(b.data ? b.data : "");
}

struct password_text secret_generate(void)
{
    uint8_t bits[24];
    struct password_text secret;
    random_fill(bits, sizeof(bits));
    sodium_bin2hex(secret.text, sizeof(secret.text), bits, sizeof(bits));
    return secret;
}

struct password_text secret_hash(struct bytes secret)
{
    uint8_t digest[crypto_hash_sha256_BYTES];
    struct password_text hash = {SECRET_PREFIX};
    crypto_hash_sha256(digest, raw(secret), secret.len);
    sodium_bin2hex(hash.text + strlen(SECRET_PREFIX), sizeof(digest) * 2 + 1, digest, sizeof(digest));
    return hash;
}

bool secret_matches(const char *hash, struct bytes secret)
{
    struct password_text made = secret_hash(secret);
    return strlen(hash) == strlen(made.text) && sodium_memcmp(hash, made.text, strlen(hash)) == 0;
}

/* It picks the fastest Argon2 code for this processor. */
static void start_sodium(void)
{
    if (sodium_init() < 0)
        log_fatal("cannot initialise libsodium");
}

struct password_text password_hash(struct bytes password)
{
    struct password_text hash = {""};
    start_sodium();
    if (crypto_pwhash_str_alg(hash.text, (const char *)raw(password), password.len, PASSES, MEMORY,
                              crypto_pwhash_ALG_ARGON2ID13) != 0)
        hash.text[0] = '\0';
    return hash;
}

static bool read_count(struct bytes text, int64_t most, int64_t *count)
{
    struct value number;
    if (!decode_number(text, &number) || number.type != VALUE_INT)
        return false;
    *count = number.integer;
    return *count >= 1 && *count <= most;
}

/* The password between two salts; or the first block of RFC 8018's PBKDF2, into a digest of zeros. */
#define DEFINE_DIGESTS(sha)                                                                             \
    static void salted_##sha(struct bytes before, struct bytes password, struct bytes after,            \
                             uint8_t *digest)                                                           \
    {                                                                                                   \
        crypto_hash_##sha##_state state;                                                                \
        crypto_hash_##sha##_init(&state);                                                               \
        crypto_hash_##sha##_update(&state, raw(before), before.len);                                    \
        crypto_hash_##sha##_update(&state, raw(password), password.len);                                \
        crypto_hash_##sha##_update(&state, raw(after), after.len);                                      \
        crypto_hash_##sha##_final(&state, digest);                                                      \
    }                                                                                                   \
    static void pbkdf2_##sha(struct bytes password, struct bytes salt, int64_t rounds, uint8_t *digest) \
    {                                                                                                   \
        uint8_t link[crypto_hash_##sha##_BYTES];                                                        \
        crypto_auth_hmac##sha##_state keyed;                                                            \
        crypto_auth_hmac##sha##_init(&keyed, raw(password), password.len);                              \
        crypto_auth_hmac##sha##_state state = keyed;                                                    \
        crypto_auth_hmac##sha##_update(&state, raw(salt), salt.len);                                    \
        crypto_auth_hmac##sha##_update(&state, (const uint8_t[]){0, 0, 0, 1}, 4);                       \
        for (int64_t round = 0; round < rounds; round++) {                                              \
            crypto_auth_hmac##sha##_final(&state, link);                                                \
            for (size_t i = 0; i < sizeof(link); i++)                                                   \
                digest[i] ^= link[i];                                                                   \
            state = keyed;                                                                              \
            crypto_auth_hmac##sha##_update(&state, link, sizeof(link));                                 \
        }                                                                                               \
    }

DEFINE_DIGESTS(sha256)
DEFINE_DIGESTS(sha512)

/* After the prefix come any rounds, the salt and the digest, with "$" between. Those two are in base64. */
static const struct scheme {
    const char *prefix;
    size_t least_salt, least_digest, most_digest;
    void (*stretch)(struct bytes password, struct bytes salt, int64_t rounds, uint8_t *digest);
    void (*salted)(struct bytes before, struct bytes password, struct bytes after, uint8_t *digest);
    bool is_salt_first;
} schemes[] = {
    {"$6$", 1, 64, 64, .salted = salted_sha512},
    {"$7$", 1, 64, 64, pbkdf2_sha512},
    {"$pbkdf2-sha256$", 0, 16, 32, pbkdf2_sha256},
    {"$pbkdf2-sha512$", 0, 16, 64, pbkdf2_sha512},
    {"$sha256-prefix$", 0, 32, 32, .salted = salted_sha256, .is_salt_first = true},
    {"$sha256-suffix$", 0, 32, 32, .salted = salted_sha256},
    {"$sha512-prefix$", 0, 64, 64, .salted = salted_sha512, .is_salt_first = true},
    {"$sha512-suffix$", 0, 64, 64, .salted = salted_sha512},
    {0},
};

struct sha_hash {
    const struct scheme *scheme;
    int64_t rounds;
    struct buffer salt, digest;
};

static void sha_hash_release(struct sha_hash *hash)
{
    buffer_release(&hash->salt);
    buffer_release(&hash->digest);
}

static bool read_sha_hash(struct bytes text, struct sha_hash *hash)
{
    const struct scheme *scheme = schemes;
    while (scheme->prefix && !bytes_start(text, bytes_of(scheme->prefix)))
        scheme++;
    hash->scheme = scheme;
    struct bytes rest = bytes_skip(text, bytes_of(scheme->prefix).len);
    if (!scheme->prefix ||
        (scheme->stretch && !read_count(bytes_cut(&rest, '$'), MOST_ROUNDS, &hash->rounds)))
        return false;
    struct bytes salt = bytes_cut(&rest, '$');
    return rest.len && decode_base64(&hash->salt, salt) && decode_base64(&hash->digest, rest) &&
           hash->salt.len >= scheme->least_salt && hash->digest.len >= scheme->least_digest &&
           hash->digest.len <= scheme->most_digest;
}

static bool sha_matches(const char *text, struct bytes password)
{
    SCOPED(sha_hash) hash = {0};
    uint8_t digest[DIGEST_SIZE] = {0};
    if (!read_sha_hash(bytes_of(text), &hash))
        return false;
    struct bytes salt = buffer_bytes(&hash.salt);
    if (hash.scheme->stretch)
        hash.scheme->stretch(password, salt, hash.rounds, digest);
    else if (hash.scheme->is_salt_first)
        hash.scheme->salted(salt, password, BYTES(""), digest);
    else
        hash.scheme->salted(BYTES(""), password, salt, digest);
    return sodium_memcmp(digest, hash.digest.data, hash.digest.len) == 0;
}

/* $2b$10$ and 53 characters. */
static bool is_bcrypt(struct bytes hash)
{
    int64_t cost;
    return hash.len == BCRYPT_LEN && bytes_start(hash, BYTES("$2")) &&
           bytes_contain(BYTES("aby"), (struct bytes){hash.data + 2, 1}) && hash.data[3] == '$' &&
           hash.data[6] == '$' && read_count((struct bytes){hash.data + 4, 2}, MOST_BCRYPT_COST, &cost);
}

static bool bcrypt_matches(const char *hash, struct bytes password)
{
    if (!is_bcrypt(bytes_of(hash)) || memchr(raw(password), '\0', password.len))
        return false;
    SCOPED(arena) arena = {0};
    /* Not crypt_r(): AddressSanitizer defines that too, and the linker would then leave libcrypt out. */
    struct crypt_data *room = ARENA_NEW(&arena, crypt_data);
    const char *made = crypt_rn(arena_copy(&arena, password).data, hash, room, sizeof(*room));
    return made && strlen(made) == BCRYPT_LEN && sodium_memcmp(made, hash, BCRYPT_LEN) == 0;
}

bool password_verify(const char *hash, struct bytes password)
{
    start_sodium();
    if (bytes_start(bytes_of(hash), BYTES(ARGON_PREFIX)))
        return crypto_pwhash_str_verify(hash, (const char *)raw(password), password.len) == 0;
    if (secret_matches(hash, password) || sha_matches(hash, password) || bcrypt_matches(hash, password))
        return true;
    password_hash(password);
    return false;
}

static bool read_cost(struct bytes *costs, const char *name, int64_t most)
{
    int64_t count;
    struct bytes cost = bytes_cut(costs, ',');
    return bytes_is(bytes_cut(&cost, '='), name) && read_count(cost, most, &count);
}

static bool is_argon(struct bytes hash)
{
    struct password_text text = {""};
    struct bytes rest = bytes_skip(hash, strlen(ARGON_PREFIX));
    struct bytes costs = bytes_cut(&rest, '$');
    if (!bytes_start(hash, BYTES(ARGON_PREFIX)) || hash.len >= crypto_pwhash_STRBYTES)
        return false;
    memcpy(text.text, hash.data, hash.len);
    return read_cost(&costs, "m", MOST_KIB) && read_cost(&costs, "t", MOST_PASSES) &&
           read_cost(&costs, "p", MOST_LANES) &&
           crypto_pwhash_str_needs_rehash(text.text, PASSES, MEMORY) >= 0;
}

bool password_check_hash(struct bytes hash, struct error *err)
{
    SCOPED(sha_hash) sha = {0};
    return (hash.len < sizeof(struct password_text) &&
            (is_argon(hash) || is_bcrypt(hash) || read_sha_hash(hash, &sha))) ||
           error_set(err, ERR_INVALID,
                     "expected Mosquitto's $6$, a salted SHA-2, $7$ or PBKDF2 of up to %d rounds, bcrypt of "
                     "a cost up to %d, or $argon2id$ of up to %d KiB and %d passes",
                     MOST_ROUNDS, MOST_BCRYPT_COST, MOST_KIB, MOST_PASSES);
}
