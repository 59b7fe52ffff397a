#include "apid/stream/making.h"

#include "common/encode.h"
#include "proto/kinds/ssl.h"

bool take(struct making *making, const struct field *fields, void *out)
{
    struct halves halves = split_members(making->arena, making->settings, fields);
    making->settings = halves.others;
    return fields_load(fields, halves.known, making->arena, out, making->err);
}

void pass_on(struct making *making, const char *name, struct value value)
{
    making->settings = value_with(making->arena, making->settings, name, value);
}

struct tls {
    const char *certificate, *key, *authorities, *raw_certificate, *raw_key, *raw_authorities;
    const char *least_version, *renegotiation;
    bool skips_verification;
};

static const struct field tls_fields[] = {
    FIELD_AS(tls, certificate, "certificationPath"),
    FIELD_AS(tls, key, "privateKeyPath"),
    FIELD_AS(tls, authorities, "rootCaPath"),
    FIELD_AS(tls, raw_certificate, "certificationRaw", .alias = "certficationRaw"),
    FIELD_AS(tls, raw_key, "privateKeyRaw", .secret = true),
    FIELD_AS(tls, raw_authorities, "rootCARaw"),
    FIELD_AS(tls, skips_verification, "insecureSkipVerify"),
    FIELD_AS(tls, least_version, "tlsMinVersion", .preset = "tls1.2", .fixed = true),
    FIELD_AS(tls, renegotiation, "renegotiationSupport", .preset = "never", .fixed = true),
    {0},
};

static bool decode_pem(struct making *making, const char *name, const char *raw, const char **out)
{
    SCOPED(buffer) pem = {0};
    if (!raw)
        return true;
    if (!decode_base64(&pem, bytes_of(raw)) || !bytes_are_utf8(buffer_bytes(&pem)) ||
        !ssl_is_pem(buffer_text(&pem)))
        return error_set(making->err, ERR_INVALID, "%s: expected PEM text, in base64", name);
    *out = arena_copy(making->arena, buffer_bytes(&pem)).data;
    return true;
}

bool take_tls(struct making *making, bool enable, struct value *ssl)
{
    struct tls tls = {0};
    if (!take(making, tls_fields, &tls) ||
        !decode_pem(making, "certificationRaw", tls.raw_certificate, &tls.certificate) ||
        !decode_pem(making, "privateKeyRaw", tls.raw_key, &tls.key) ||
        !decode_pem(making, "rootCARaw", tls.raw_authorities, &tls.authorities))
        return false;
    *ssl = OBJECT(making->arena, {"enable", value_bool(enable)},
                  {"verify", value_text(tls.skips_verification ? "verify_none" : "verify_peer")},
                  {"cacertfile", value_text(tls.authorities)}, {"certfile", value_text(tls.certificate)},
                  {"keyfile", value_text(tls.key)});
    return true;
}

bool is_one_of(struct bytes name, const char *const *names)
{
    while (*names && !bytes_is_nocase(name, *names))
        names++;
    return *names;
}

struct value literally(struct arena *arena, struct bytes text)
{
    SCOPED(buffer) escaped = {0};
    for (; text.len; text = bytes_skip(text, 1))
        buffer_add(&escaped, bytes_start(text, BYTES("${")) ? BYTES("${$}") : bytes_head(text, 1));
    return value_string(arena_copy(arena, buffer_bytes(&escaped)));
}
