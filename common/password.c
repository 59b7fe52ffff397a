#include "common/password.h"

#include <sodium.h>

#include "common/encode.h"
#include "common/log.h"

#define SECRET_PREFIX "$secret$"
#define ARGON_PREFIX "$argon2id$v=19$"

enum { PASSES = 2, MEMORY = 19 * MIB, DIGEST_SIZE = crypto_hash_sha512_BYTES };
/* An imported hash holds up every other login for as long as it takes. */
enum { MOST_ROUNDS = 250000, MOST_PASSES = 8, MOST_KIB = 128 * 1024, MOST_LANES = 8 };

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

/* $6$salt$digest, or $7$rounds$salt$digest. */
struct mosquitto_hash {
    int64_t rounds; /* 0 for plain SHA-512 */
    struct buffer salt, digest;
};

static void mosquitto_hash_release(struct mosquitto_hash *hash)
{
    buffer_release(&hash->salt);
    buffer_release(&hash->digest);
}

static bool read_mosquitto(struct bytes text, struct mosquitto_hash *hash)
{
    struct bytes rest = bytes_skip(text, 3);
    if (bytes_start(text, BYTES("$7$")) ? !read_count(bytes_cut(&rest, '$'), MOST_ROUNDS, &hash->rounds)
                                        : !bytes_start(text, BYTES("$6$")))
        return false;
    struct bytes salt = bytes_cut(&rest, '$');
    return salt.len && rest.len && decode_base64(&hash->salt, salt) && decode_base64(&hash->digest, rest) &&
           hash->digest.len == DIGEST_SIZE;
}

static void salted_sha512(struct bytes password, struct bytes salt, uint8_t *digest)
{
    crypto_hash_sha512_state state;
    crypto_hash_sha512_init(&state);
    crypto_hash_sha512_update(&state, raw(password), password.len);
    crypto_hash_sha512_update(&state, raw(salt), salt.len);
    crypto_hash_sha512_final(&state, digest);
}

/* The first block of RFC 8018's, which is all that Mosquitto keeps. `digest` starts as zeros. */
static void pbkdf2_sha512(struct bytes password, struct bytes salt, int64_t rounds, uint8_t *digest)
{
    uint8_t link[DIGEST_SIZE];
    crypto_auth_hmacsha512_state keyed;
    crypto_auth_hmacsha512_init(&keyed, raw(password), password.len);
    crypto_auth_hmacsha512_state state = keyed;
    crypto_auth_hmacsha512_update(&state, raw(salt), salt.len);
    crypto_auth_hmacsha512_update(&state, (const uint8_t[]){0, 0, 0, 1}, 4);
    for (int64_t round = 0; round < rounds; round++) {
        crypto_auth_hmacsha512_final(&state, link);
        for (size_t i = 0; i < DIGEST_SIZE; i++)
            digest[i] ^= link[i];
        state = keyed;
        crypto_auth_hmacsha512_update(&state, link, sizeof(link));
    }
}

static bool mosquitto_matches(const char *text, struct bytes password)
{
    SCOPED(mosquitto_hash) hash = {0};
    uint8_t digest[DIGEST_SIZE] = {0};
    if (!read_mosquitto(bytes_of(text), &hash))
        return false;
    if (hash.rounds)
        pbkdf2_sha512(password, buffer_bytes(&hash.salt), hash.rounds, digest);
    else
        salted_sha512(password, buffer_bytes(&hash.salt), digest);
    return sodium_memcmp(digest, hash.digest.data, DIGEST_SIZE) == 0;
}

bool password_verify(const char *hash, struct bytes password)
{
    start_sodium();
    if (bytes_start(bytes_of(hash), BYTES(ARGON_PREFIX)))
        return crypto_pwhash_str_verify(hash, (const char *)raw(password), password.len) == 0;
    if (secret_matches(hash, password) || mosquitto_matches(hash, password))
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
    SCOPED(mosquitto_hash) mosquitto = {0};
    return (hash.len < sizeof(struct password_text) &&
            (is_argon(hash) || read_mosquitto(hash, &mosquitto))) ||
           error_set(
               err, ERR_INVALID,
               "expected Mosquitto's $6$, its $7$ of up to %d rounds, or $argon2id$ of up to %d KiB and "
               "%d passes",
               MOST_ROUNDS, MOST_KIB, MOST_PASSES);
}
