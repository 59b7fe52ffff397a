#include "mqttd/access/keys.h"

#include <openssl/core_names.h>
#include <openssl/ec.h>
#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/param_build.h>
#include <openssl/pem.h>

#include "common/encode.h"
#include "common/file.h"
#include "common/vector.h"

enum { LEAST_RSA_BITS = 2048, MOST_RSA_BITS = 8192, MOST_KEYS = 64 };

static const struct algorithm {
    const char *name, *key_type, *digest; /* without a key type, it takes the secret */
    int curve_bits;
    bool pss;
} algorithms[] = {
    {"HS256", NULL, "SHA256"},
    {"HS384", NULL, "SHA384"},
    {"HS512", NULL, "SHA512"},
    {"RS256", "RSA", "SHA256"},
    {"RS384", "RSA", "SHA384"},
    {"RS512", "RSA", "SHA512"},
    {"PS256", "RSA", "SHA256", .pss = true},
    {"PS384", "RSA", "SHA384", .pss = true},
    {"PS512", "RSA", "SHA512", .pss = true},
    {"ES256", "EC", "SHA256", 256},
    {"ES384", "EC", "SHA384", 384},
    {"ES512", "EC", "SHA512", 521},
    {"EdDSA", "ED25519"},
    {0},
};

struct key {
    EVP_PKEY *public;
    struct bytes id, algorithm; /* empty for any */
};

static struct bytes shared_secret;
static struct key from_file;
static VECTOR(struct key) from_set;

static const uint8_t *raw(struct bytes b)
{
    return (const uint8_t *)b.data;
}

static bool is_usable(const EVP_PKEY *key)
{
    if (key && EVP_PKEY_is_a(key, "RSA"))
        return EVP_PKEY_get_bits(key) >= LEAST_RSA_BITS && EVP_PKEY_get_bits(key) <= MOST_RSA_BITS;
    return key && (EVP_PKEY_is_a(key, "EC") || EVP_PKEY_is_a(key, "ED25519"));
}

void keys_add_secret(struct bytes secret)
{
    shared_secret = secret;
}

bool keys_add_file(const char *path, struct error *err)
{
    SCOPED(arena) arena = {0};
    struct bytes pem;
    if (!file_read(&arena, path, &pem, err))
        return false;
    BIO *text = BIO_new_mem_buf(pem.data, (int)pem.len);
    from_file.public = PEM_read_bio_PUBKEY(text, NULL, NULL, NULL);
    BIO_free(text);
    return is_usable(from_file.public) ||
           error_set(err, ERR_INVALID, "%s holds no PEM public key: RSA of %d to %d bits, EC or Ed25519",
                     path, LEAST_RSA_BITS, MOST_RSA_BITS);
}

static bool add_part(struct buffer *out, struct value jwk, const char *name)
{
    struct bytes text = value_bytes(value_get(jwk, name));
    return text.len && decode_base64(out, text);
}

static BIGNUM *number_of(struct value jwk, const char *name)
{
    SCOPED(buffer) digits = {0};
    return add_part(&digits, jwk, name) ? BN_bin2bn(raw(buffer_bytes(&digits)), (int)digits.len, NULL) : NULL;
}

/* Frees the builder. */
static EVP_PKEY *build_key(const char *type, OSSL_PARAM_BLD *builder)
{
    EVP_PKEY *key = NULL;
    OSSL_PARAM *parameters = OSSL_PARAM_BLD_to_param(builder);
    EVP_PKEY_CTX *context = EVP_PKEY_CTX_new_from_name(NULL, type, NULL);
    if (EVP_PKEY_fromdata_init(context) == 1)
        EVP_PKEY_fromdata(context, &key, EVP_PKEY_PUBLIC_KEY, parameters);
    EVP_PKEY_CTX_free(context);
    OSSL_PARAM_free(parameters);
    OSSL_PARAM_BLD_free(builder);
    return key;
}

static EVP_PKEY *read_rsa(struct value jwk)
{
    BIGNUM *modulus = number_of(jwk, "n"), *exponent = number_of(jwk, "e");
    EVP_PKEY *key = NULL;
    if (modulus && exponent) {
        OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
        OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus);
        OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent);
        key = build_key("RSA", builder);
    }
    BN_free(modulus);
    BN_free(exponent);
    return key;
}

static EVP_PKEY *read_jwk(struct value jwk)
{
    struct bytes type = value_bytes(value_get(jwk, "kty")), curve = value_bytes(value_get(jwk, "crv"));
    SCOPED(buffer) point = {0};
    if (bytes_is(type, "RSA"))
        return read_rsa(jwk);
    if (bytes_is(type, "OKP") && bytes_is(curve, "Ed25519") && add_part(&point, jwk, "x"))
        return EVP_PKEY_new_raw_public_key(EVP_PKEY_ED25519, NULL, raw(buffer_bytes(&point)), point.len);
    buffer_add_char(&point, POINT_CONVERSION_UNCOMPRESSED);
    if (!bytes_is(type, "EC") || !bytes_start(curve, BYTES("P-")) || !add_part(&point, jwk, "x") ||
        !add_part(&point, jwk, "y"))
        return NULL;
    OSSL_PARAM_BLD *builder = OSSL_PARAM_BLD_new();
    OSSL_PARAM_BLD_push_utf8_string(builder, OSSL_PKEY_PARAM_GROUP_NAME, curve.data, curve.len);
    OSSL_PARAM_BLD_push_octet_string(builder, OSSL_PKEY_PARAM_PUB_KEY, point.data, point.len);
    return build_key("EC", builder);
}

bool keys_take_set(struct value set, struct error *err)
{
    struct value listed = value_get(set, "keys");
    if (listed.type != VALUE_ARRAY || listed.len > MOST_KEYS)
        return error_set(err, ERR_INVALID, "expected `keys`, an array of at most %d", MOST_KEYS);
    VECTOR_EACH(key, &from_set) {
        EVP_PKEY_free(key->public);
        bytes_free(key->id);
        bytes_free(key->algorithm);
    }
    from_set.count = 0;
    EACH_ITEM(jwk, listed) {
        EVP_PKEY *public = bytes_is(value_bytes(value_get(*jwk, "use")), "enc") ? NULL : read_jwk(*jwk);
        if (is_usable(public))
            VECTOR_ADD(&from_set, (struct key){public, bytes_copy(value_bytes(value_get(*jwk, "kid"))),
                                               bytes_copy(value_bytes(value_get(*jwk, "alg")))});
        else
            EVP_PKEY_free(public);
    }
    ERR_clear_error();
    return true;
}

bool keys_know_id(struct bytes id)
{
    VECTOR_EACH(key, &from_set)
        if (!id.len || bytes_equal(key->id, id))
            return true;
    return false;
}

static bool verify_with_secret(const struct algorithm *algorithm, struct bytes text, struct bytes signature)
{
    uint8_t expected[EVP_MAX_MD_SIZE];
    unsigned len = 0;
    return shared_secret.len &&
           HMAC(EVP_get_digestbyname(algorithm->digest), shared_secret.data, (int)shared_secret.len,
                raw(text), text.len, expected, &len) &&
           len == signature.len && CRYPTO_memcmp(expected, signature.data, len) == 0;
}

/* A token has ECDSA's two numbers side by side, and OpenSSL wants them as DER. */
static struct bytes as_der(struct bytes signature, struct buffer *der)
{
    int half = (int)signature.len / 2;
    ECDSA_SIG *pair = ECDSA_SIG_new();
    ECDSA_SIG_set0(pair, BN_bin2bn(raw(signature), half, NULL), BN_bin2bn(raw(signature) + half, half, NULL));
    uint8_t *out = (uint8_t *)buffer_room(der, (size_t)i2d_ECDSA_SIG(pair, NULL));
    der->len = (size_t)i2d_ECDSA_SIG(pair, &out);
    ECDSA_SIG_free(pair);
    return buffer_bytes(der);
}

static bool verify_with_key(const struct key *key, const struct algorithm *algorithm, struct bytes text,
                            struct bytes signature)
{
    SCOPED(buffer) der = {0};
    int bits = algorithm->curve_bits;
    if (!key->public || !EVP_PKEY_is_a(key->public, algorithm->key_type) ||
        (key->algorithm.len && !bytes_is(key->algorithm, algorithm->name)) ||
        (bits && (EVP_PKEY_get_bits(key->public) != bits || signature.len != (size_t)(bits + 7) / 8 * 2)))
        return false;
    if (bits)
        signature = as_der(signature, &der);
    EVP_MD_CTX *context = EVP_MD_CTX_new();
    EVP_PKEY_CTX *options;
    bool valid =
        EVP_DigestVerifyInit_ex(context, &options, algorithm->digest, NULL, NULL, key->public, NULL) == 1 &&
        (!algorithm->pss || (EVP_PKEY_CTX_set_rsa_padding(options, RSA_PKCS1_PSS_PADDING) == 1 &&
                             EVP_PKEY_CTX_set_rsa_pss_saltlen(options, RSA_PSS_SALTLEN_DIGEST) == 1)) &&
        EVP_DigestVerify(context, raw(signature), signature.len, raw(text), text.len) == 1;
    EVP_MD_CTX_free(context);
    ERR_clear_error(); /* TLS connections read the same queue */
    return valid;
}

bool keys_verify(struct value header, struct bytes text, struct bytes signature)
{
    struct bytes id = value_bytes(value_get(header, "kid"));
    const struct algorithm *algorithm = algorithms;
    while (algorithm->name && !bytes_is(value_bytes(value_get(header, "alg")), algorithm->name))
        algorithm++;
    if (!algorithm->name)
        return false;
    if (!algorithm->key_type)
        return verify_with_secret(algorithm, text, signature);
    VECTOR_EACH(key, &from_set)
        if ((!id.len || bytes_equal(key->id, id)) && verify_with_key(key, algorithm, text, signature))
            return true;
    return verify_with_key(&from_file, algorithm, text, signature);
}
