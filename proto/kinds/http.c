#include "proto/kinds/http.h"

#include <ctype.h>

#include "common/secret.h"
#include "common/template.h"
#include "proto/kinds/url.h"

bool http_check_header_name(struct bytes name, struct error *err)
{
    bool is_token = name.len > 0;
    for (size_t i = 0; i < name.len; i++)
        is_token &= isalnum((unsigned char)name.data[i]) || strchr("!#$%&'*+-.^_`|~", name.data[i]);
    if (!is_token)
        return error_set(err, ERR_INVALID,
                         "a header's name is made of letters, digits and marks such as - and _");
    if (bytes_is_nocase(name, "content-length") || bytes_is_nocase(name, "transfer-encoding"))
        return error_set(err, ERR_INVALID, "%.*s follows from the body and cannot be set", SHOW(name));
    return true;
}

bool http_check_header_text(struct bytes text, struct error *err)
{
    if (memchr(text.data, '\r', text.len) || memchr(text.data, '\n', text.len))
        return error_set(err, ERR_INVALID, "a header cannot hold a line break");
    return text.len <= TEMPLATE_MAX_LEN || error_set(err, ERR_INVALID, "a header holds at most 64KB");
}

static bool check_headers(const char *path, struct text_map headers, struct error *err)
{
    for (size_t i = 0; i < headers.count; i++) {
        struct bytes name = bytes_of(headers.items[i].name);
        if (!http_check_header_name(name, err))
            return error_prefix(err, "%s", path);
        if (bytes_is_nocase(name, "host") && strstr(headers.items[i].text, "${"))
            return error_set(err, ERR_INVALID, "%s: Host cannot hold a placeholder", path);
    }
    return true;
}

#define AUTH(...) FIELD(http_auth, __VA_ARGS__)

static const struct field auth_fields[] = {
    AUTH(type, .choices = CHOICES("none", "basic", "bearer", "apikey"), .preset = "none",
         .doc = "How requests log in."),
    AUTH(username, .min = 1, .doc = "For basic."),
    AUTH(password, .secret = true, .doc = "For basic."),
    AUTH(token, .min = 1, .secret = true, .check = http_check_header_text, .doc = "For bearer."),
    AUTH(header_name, .check = http_check_header_name, .doc = "For apikey: the header that carries the key."),
    AUTH(key, .min = 1, .secret = true, .check = http_check_header_text, .doc = "For apikey."),
    {0},
};

#define SIGNATURE(...) FIELD(http_signature, __VA_ARGS__)

static const struct field signature_fields[] = {
    SIGNATURE(secret, .min = 1, .secret = true, .doc = "The key of the HMAC."),
    SIGNATURE(header_name, .check = http_check_header_name, .doc = "The header that carries the HMAC."),
    SIGNATURE(algorithm, .choices = CHOICES("sha256", "sha1"), .preset = "sha256", .doc = "Its hash."),
    SIGNATURE(encoding, .choices = CHOICES("hex", "base64"), .preset = "hex", .doc = "How it is written."),
    {0},
};

#define OPTION(...) FIELD(http_config, __VA_ARGS__)

static const struct field connector_fields[] = {
    OPTION(url, .alias = "endpoint", .required = true, .referable = true, .max = TEMPLATE_MAX_LEN,
           .doc = "An http or https URL. Its path and query may hold placeholders."),
    OPTION(headers, .referable = true, .check = http_check_header_text, .max = 256,
           .doc = "Sent with every request. Values may hold placeholders."),
    OPTION(auth, .fields = auth_fields, .doc = "Credentials."),
    OPTION(signature, .fields = signature_fields, .doc = "Signs each body with an HMAC."),
    OPTION(ssl, .fields = ssl_fields, .doc = "TLS, for an https URL."),
    OPTION(connect_timeout, .preset = "15s", .min = 1, .max = INT32_MAX,
           .doc = "Longest wait for a connection."),
    OPTION(request_timeout, .preset = "30s", .min = 1, .max = INT32_MAX,
           .doc = "Longest time for one request, from connecting to the end of the answer."),
    OPTION(pool_size, .preset = "8", .min = 1, .max = 1024,
           .doc = "Most requests under way from one worker."),
    OPTION(pool_type, .preset = "random", .fixed = true, .doc = "A request takes any free connection."),
    OPTION(enable_pipelining, .preset = "100", .min = 1,
           .doc = "Most unanswered requests on one connection. Weir never has more than one."),
    {0},
};

#define PARAMETER(...) FIELD(http_parameters, __VA_ARGS__)

static const struct field parameter_fields[] = {
    PARAMETER(path, .check = url_check_path, .max = TEMPLATE_MAX_LEN,
              .doc = "Joined to the connector's URL. It may hold a query and placeholders."),
    PARAMETER(method, .choices = CHOICES("post", "put", "patch", "get", "delete"), .preset = "post",
              .doc = "get and delete send no body."),
    PARAMETER(headers, .referable = true, .check = http_check_header_text, .max = 256,
              .doc = "Added to the connector's, replacing any of the same name."),
    PARAMETER(body, .max = TEMPLATE_MAX_LEN, .doc = "A template. Without it the row is sent as it is."),
    PARAMETER(body_format, .choices = CHOICES("json", "json_array", "form"), .preset = "json",
              .doc = "json and form make one request for each row, json_array one for a batch."),
    {0},
};

static bool check_url(const struct http_config *config, struct error *err)
{
    struct url url;
    if (secret_is_reference(bytes_of(config->url)))
        return true;
    if (!url_parse(bytes_of(config->url), &url, err))
        return error_prefix(err, "url");
    if (bytes_is_nocase(url.scheme, "https"))
        return true;
    if (!bytes_is_nocase(url.scheme, "http"))
        return error_set(err, ERR_INVALID, "url: must start with http:// or https://");
    return !config->ssl.enable ||
           error_set(err, ERR_INVALID, "ssl.enable: needs a url that starts with https://");
}

static bool check_auth(const struct http_auth *auth, struct error *err)
{
    const struct {
        const char *name, *given;
        enum http_auth_type type;
    } needs[] = {
        {"username", auth->username, AUTH_BASIC}, {"password", auth->password, AUTH_BASIC},
        {"token", auth->token, AUTH_BEARER},      {"header_name", auth->header_name, AUTH_API_KEY},
        {"key", auth->key, AUTH_API_KEY},
    };
    for (size_t i = 0; i < ARRAY_LEN(needs); i++)
        if ((needs[i].type == auth->type) != (needs[i].given != NULL))
            return error_set(err, ERR_INVALID, "auth.%s: %s type %s", needs[i].name,
                             needs[i].given ? "has no use with" : "is required with",
                             auth_fields[0].choices[auth->type]);
    return true;
}

static bool check_connector(const void *loaded, struct error *err)
{
    const struct http_config *config = loaded;
    if (!config->signature.secret != !config->signature.header_name)
        return error_set(err, ERR_INVALID, "signature: needs both secret and header_name");
    return check_url(config, err) && check_headers("headers", config->headers, err) &&
           check_auth(&config->auth, err) && ssl_check(&config->ssl, err);
}

static bool check_parameters(const void *loaded, struct error *err)
{
    const struct http_parameters *parameters = loaded;
    if (!http_method_has_body(parameters->method) && parameters->body_format != BODY_JSON)
        return error_set(err, ERR_INVALID, "parameters.body_format: get and delete send no body");
    return check_headers("parameters.headers", parameters->headers, err);
}

const struct kind http_kind = {
    .names = CHOICES("http", "webhook", "rest"),
    .driver = "http",
    .connector_fields = connector_fields,
    .connector_size = sizeof(struct http_config),
    .parameter_fields = parameter_fields,
    .parameter_size = sizeof(struct http_parameters),
    .check_connector = check_connector,
    .check_parameters = check_parameters,
};
