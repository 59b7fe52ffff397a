/* http: the options of an HTTP connector, also called webhook, and of its actions. */
#pragma once

#include "proto/kind.h"
#include "proto/kinds/ssl.h"

enum http_auth_type { AUTH_NONE, AUTH_BASIC, AUTH_BEARER, AUTH_API_KEY };

struct http_auth {
    enum http_auth_type type;
    const char *username, *password, *token, *header_name, *key;
};

enum signature_algorithm { SIGNATURE_SHA256, SIGNATURE_SHA1 };
enum signature_encoding { SIGNATURE_HEX, SIGNATURE_BASE64 };

struct http_signature {
    const char *secret; /* NULL: requests are not signed */
    const char *header_name;
    enum signature_algorithm algorithm;
    enum signature_encoding encoding;
};

struct http_config {
    const char *url;
    struct text_map headers;
    struct http_auth auth;
    struct http_signature signature;
    struct ssl_options ssl;
    struct duration connect_timeout, request_timeout;
    int64_t pool_size, enable_pipelining;
    const char *pool_type;
};

enum http_method { HTTP_POST, HTTP_PUT, HTTP_PATCH, HTTP_GET, HTTP_DELETE };
enum body_format { BODY_JSON, BODY_JSON_ARRAY, BODY_FORM };

struct http_parameters {
    const char *path;
    enum http_method method;
    struct text_map headers;
    const char *body;
    enum body_format body_format;
};

extern const struct kind http_kind;

MUST_USE bool http_check_header_name(struct bytes name, struct error *err);
MUST_USE bool http_check_header_text(struct bytes text, struct error *err);

static inline bool http_method_has_body(enum http_method method)
{
    return method != HTTP_GET && method != HTTP_DELETE;
}
