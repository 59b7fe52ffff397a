/* http_request: calls an HTTP connection, and puts the answer into the message. */
#include <strings.h>

#include "common/encode.h"
#include "common/json.h"
#include "proto/kinds/connection.h"
#include "proto/kinds/http.h"
#include "proto/kinds/url.h"
#include "ruled/flow/calls/named.h"
#include "ruled/flow/calls/outbound.h"
#include "ruled/flow/types.h"

enum { MOST_ROWS = 16, LARGEST_HEAD = 64 * KIB, MOST_KEPT_HEADERS = 32, LARGEST_KEPT_HEADERS = 8 * KIB };

struct http_request {
    const char *endpoint, *host, *path, *template;
    enum errand_method method;
    struct tables query, headers;
    enum { SEND_PAYLOAD, SEND_TEMPLATE, SEND_NONE } body;
    enum { FORMAT_TEXT, FORMAT_JSON } template_format;
    enum parsing { PARSE_AUTO, PARSE_JSON, PARSE_TEXT } parse;
    struct size max_bytes;
    enum { KEEP_ALL, KEEP_LISTED, KEEP_NONE } response_headers;
    struct texts response_header_names;
    struct call_settings call;

    const struct template *host_template, *path_template, *body_template;
    const struct named *content_type; /* among the headers, or NULL */
};

/* Outside its placeholders, whose values are encoded. */
static bool check_path(struct bytes text, struct error *err)
{
    bool in_placeholder = false;
    for (; text.len; text = bytes_skip(text, 1)) {
        in_placeholder = in_placeholder ? !bytes_start(text, BYTES("}}")) : bytes_start(text, BYTES("{{"));
        if (!in_placeholder && !url_check_path(bytes_head(text, 1), err))
            return false;
    }
    return true;
}

#define OPTION(...) FIELD(http_request, __VA_ARGS__)
#define ROWS(member, text) \
    OPTION(member, .fields = named_fields, .item_size = sizeof(struct named), .max = MOST_ROWS, .doc = text)

static const struct field fields[] = {
    OPTION(endpoint, .required = true, .doc = "The id of an HTTP connection."),
    OPTION(method, .choices = errand_methods, .preset = "GET", .doc = "GET, HEAD and DELETE send no body."),
    OPTION(path, .max = 1024, .in_characters = true, .check = check_path,
           .doc = "A template, joined to the connection's path."),
    OPTION(host, .max = 256, .doc = "A template for another host, among the connection's allowed_hosts."),
    ROWS(query, "Query parameters."),
    ROWS(headers, "Further headers."),
    OPTION(body, .choices = CHOICES("payload", "template", "none"), .preset = "payload",
           .doc = "What is sent."),
    OPTION(template, .max = 4096, .in_characters = true, .doc = "The body, with body: template."),
    OPTION(template_format, .choices = CHOICES("text", "json"), .preset = "text",
           .doc = "json writes each value as JSON, and the body must be JSON."),
    OPTION(parse, .choices = CHOICES("auto", "json", "text"), .preset = "auto",
           .doc = "How the answer is read. auto goes by its content type."),
    OPTION(max_bytes, .preset = "64KB", .min = 1, .max = 256 * KIB, .doc = "The largest answer."),
    OPTION(response_headers, .choices = CHOICES("all", "list", "none"), .preset = "all",
           .doc = "Which of the answer's headers go into msg.metadata.headers."),
    OPTION(response_header_names, .max = MOST_KEPT_HEADERS, .check = http_check_header_name,
           .doc = "Those that are kept with response_headers: list."),
    FIELD_AS(http_request, call.is_inline, "inline", .preset = "false",
             .doc = "The device's next message waits for the answer."),
    CALL_FIELDS(http_request),
    {0},
};

static bool is_forbidden(const char *header)
{
    static const char *const names[] = {"Authorization",
                                        "Connection",
                                        "Content-Length",
                                        "Cookie",
                                        "Host",
                                        "Keep-Alive",
                                        "TE",
                                        "Trailer",
                                        "Transfer-Encoding",
                                        "Upgrade",
                                        "X-Idempotency-Key"};
    for (size_t i = 0; i < ARRAY_LEN(names); i++)
        if (strcasecmp(header, names[i]) == 0)
            return true;
    return strncasecmp(header, "Proxy-", strlen("Proxy-")) == 0;
}

static bool prepare_headers(struct setup *setup, struct http_request *config)
{
    size_t index = 0;
    EACH_NAMED(header, config->headers)
    {
        const char *field = arena_printf(setup->arena, "headers[%zu].name", index++);
        struct error err;
        if (is_forbidden(header->name))
            return setup_refuse(setup, field, "a block cannot set %s", header->name);
        if (!http_check_header_name(bytes_of(header->name), &err))
            return setup_refuse(setup, field, "%s", err.message);
        if (strcasecmp(header->name, "Content-Type") == 0)
            config->content_type = header;
    }
    return named_prepare(setup, "headers", config->headers);
}

static enum template_place body_place(const struct http_request *config)
{
    bool is_form = config->content_type &&
                   bytes_contain(value_bytes(config->content_type->value), BYTES("x-www-form-urlencoded"));
    return config->template_format == FORMAT_JSON ? PLACE_JSON : is_form ? PLACE_URL : PLACE_BODY;
}

static bool prepare(struct setup *setup, void *loaded)
{
    struct http_request *config = loaded;
    outbound_uses(setup, "endpoint", config->endpoint, "http");
    if (config->call.is_inline)
        setup_warn(setup, "inline",
                   "a device's messages wait for each answer, so a slow server holds them up");
    if (config->template && *config->template &&
        (config->body != SEND_TEMPLATE || !errand_method_has_body(config->method)))
        setup_warn(setup, "template",
                   "it is not sent unless body is template, and method POST, PUT or PATCH");
    if (config->response_header_names.count && config->response_headers != KEEP_LISTED)
        return setup_refuse(setup, "response_header_names", "needs response_headers: list");
    return prepare_headers(setup, config) && named_prepare(setup, "query", config->query) &&
           setup_template(setup, "host", config->host, PLACE_TEXT, &config->host_template) &&
           setup_template(setup, "path", config->path, PLACE_URL, &config->path_template) &&
           setup_template(setup, "template", config->template, body_place(config), &config->body_template);
}

static void install(struct block *block)
{
    const struct http_request *config = block->config;
    courier_install(block, &http_courier, config->endpoint, &config->call);
}

/* Each of these fails the block if it returns false. */

static bool render_host(struct visit *visit, const struct http_connection *connection, struct bytes *host)
{
    const struct http_request *config = visit->block->config;
    if (!block_render(visit, config->host_template, host))
        return false;
    if (connection_allows_host(connection, *host))
        return true;
    block_fail(visit, "invalid_value", "host: it is not among the allowed_hosts of %s", config->endpoint);
    return false;
}

static bool render_target(struct visit *visit, struct buffer *target)
{
    const struct http_request *config = visit->block->config;
    struct bytes text;
    if (!block_render(visit, config->path_template, &text))
        return false;
    buffer_add(target, text);
    bool has_query = bytes_contain(text, BYTES("?"));
    EACH_NAMED(parameter, config->query)
    {
        if (!named_text(visit, parameter, &text))
            return false;
        buffer_add_char(target, has_query ? '&' : '?');
        encode_percent(target, bytes_of(parameter->name));
        buffer_add_char(target, '=');
        encode_percent(target, text);
        has_query = true;
    }
    return true;
}

static bool render_headers(struct visit *visit, struct buffer *headers)
{
    const struct http_request *config = visit->block->config;
    EACH_NAMED(header, config->headers)
    {
        struct bytes text;
        if (!named_text(visit, header, &text))
            return false;
        if (strcspn(text.data, "\r\n") < text.len) {
            block_fail(visit, "invalid_value", "header %s: it cannot hold a line break or NUL", header->name);
            return false;
        }
        errand_add_header(headers, header->name, text);
    }
    return true;
}

static const char *type_of_text(struct bytes text)
{
    return bytes_are_utf8(text) ? "text/plain; charset=utf-8" : "application/octet-stream";
}

static bool render_body(struct visit *visit, struct bytes *body, const char **type)
{
    const struct http_request *config = visit->block->config;
    bool is_json = false;
    if (config->body == SEND_PAYLOAD) {
        *body = block_payload(visit);
        is_json = value_get(visit->msg, "payload").type != VALUE_STRING;
    } else if (config->body == SEND_TEMPLATE) {
        struct value parsed = UNDEFINED;
        struct error err;
        if (!block_render(visit, config->body_template, body))
            return false;
        bool parses = json_parse(visit->arena, *body, &parsed, &err);
        if (!parses && config->template_format == FORMAT_JSON) {
            block_fail(visit, "invalid_json", "template: it did not give JSON: %s", err.message);
            return false;
        }
        is_json = parses && (config->template_format == FORMAT_JSON || parsed.type >= VALUE_ARRAY);
    }
    *type = is_json ? "application/json" : type_of_text(*body);
    return true;
}

/* The URL is without the connection's own query, which may hold a key. */
static struct value describe(struct visit *visit, const char *base, struct errand errand, struct bytes body)
{
    const struct http_request *config = visit->block->config;
    SCOPED(buffer) text = {0};
    struct url url;
    struct error is_reference;
    if (url_parse(bytes_of(base), &url, &is_reference)) {
        buffer_printf(&text, "%.*s://%.*s", SHOW(url.scheme),
                      SHOW(errand.host.len ? errand.host : url.endpoint.host));
        if (url.endpoint.port)
            buffer_printf(&text, ":%d", url.endpoint.port);
    } else {
        url.path = BYTES("");
    }
    struct bytes query = errand.target, path = bytes_cut(&query, '?');
    url_join_target(&text, &(struct url){.path = url.path}, path, query);

    struct builder headers = builder_object(visit->arena);
    for (struct bytes rest = arena_copy(visit->arena, errand.headers); rest.len;) {
        struct bytes name = bytes_cut(&rest, '\0');
        builder_put(&headers, name, value_string(bytes_cut(&rest, '\0')));
    }
    return OBJECT(visit->arena, {"endpoint", value_text(config->endpoint)},
                  {"method", value_text(errand_methods[config->method])},
                  {"url", value_string(arena_copy(visit->arena, buffer_bytes(&text)))},
                  {"headers", headers.value},
                  {"body", errand_method_has_body(config->method) ? value_string(body) : UNDEFINED});
}

static void run(struct visit *visit)
{
    const struct http_request *config = visit->block->config;
    const struct http_connection *connection =
        outbound_begin(visit, &http_courier, config->endpoint, &config->call);
    SCOPED(buffer) target = {0};
    SCOPED(buffer) headers = {0};
    struct errand errand = {
        .method = config->method, .reads_answer = true, .reply_limit = (uint64_t)config->max_bytes.bytes};
    struct bytes body = BYTES("");
    const char *type = NULL;
    if (!connection || !render_host(visit, connection, &errand.host) || !render_target(visit, &target) ||
        !render_headers(visit, &headers) ||
        (errand_method_has_body(config->method) && !render_body(visit, &body, &type)))
        return;
    if (type && !config->content_type)
        errand_add_header(&headers, "Content-Type", bytes_of(type));
    errand.target = buffer_bytes(&target);
    errand.headers = buffer_bytes(&headers);

    if (target.len + headers.len > LARGEST_HEAD) {
        block_fail(visit, "limit", "the message makes a path, query and headers of more than 64KB");
    } else if (block_is_tested(visit)) {
        block_would_send(visit, describe(visit, connection->url, errand, body));
        block_pass(visit, PORT_OUT, value_with(visit->arena, visit->msg, "statusCode", value_int(200)));
    } else {
        struct row row = block_new_row(visit);
        row.body = body;
        outbound_send(visit, row, errand);
    }
}

static bool is_wanted(const struct http_request *config, struct bytes header)
{
    for (size_t i = 0; i < config->response_header_names.count; i++)
        if (bytes_is_nocase(header, config->response_header_names.items[i]))
            return true;
    return config->response_headers == KEEP_ALL;
}

static struct value kept_headers(const struct http_request *config, struct value all, struct arena *arena)
{
    struct builder kept = builder_object(arena);
    size_t room = LARGEST_KEPT_HEADERS;
    EACH_MEMBER(header, all) {
        size_t size = header->key.len + header->value.len;
        if (!is_wanted(config, header->key) || size > room || kept.value.len == MOST_KEPT_HEADERS)
            continue;
        builder_append(&kept, header->key, header->value);
        room -= size;
    }
    return config->response_headers == KEEP_NONE ? UNDEFINED : kept.value;
}

/* False if it is not JSON and had to be; *payload is then the text. */
static bool parse_body(struct visit *visit, struct value body, struct value type, struct value *payload,
                       struct error *err)
{
    enum parsing parse = ((const struct http_request *)visit->block->config)->parse;
    bool says_json = !type.len || strcasestr(arena_copy(visit->arena, value_bytes(type)).data, "json");
    struct value parsed = NULL_VALUE;
    bool is_json =
        (parse == PARSE_JSON && !body.len) || ((parse == PARSE_JSON || (parse == PARSE_AUTO && says_json)) &&
                                               json_parse(visit->arena, value_bytes(body), &parsed, err));
    *payload = is_json ? parsed : body;
    return is_json || parse != PARSE_JSON;
}

static bool read_answer(struct visit *visit, struct value reply, int64_t attempts)
{
    const struct http_request *config = visit->block->config;
    struct arena *arena = visit->arena;
    struct value status = value_get(reply, "status"), headers = value_get(reply, "headers"), payload;
    if (!value_is_set(status))
        return true;
    struct value type = value_get(headers, "content-type");
    visit->msg = block_with_metadata(visit, "headers", kept_headers(config, headers, arena));
    visit->msg = value_with(arena, value_with(arena, visit->msg, "statusCode", status), "contentType", type);

    struct error err;
    if (bytes_is(value_bytes(value_get(reply, "code")), "too_large")) {
        block_fail_after(visit, attempts, "too_large", "the answer is longer than max_bytes");
        return false;
    }
    bool is_read = parse_body(visit, value_get(reply, "body"), type, &payload, &err);
    visit->msg = value_with(arena, visit->msg, "payload", payload);
    if (is_read || status.integer >= 400)
        return true;
    error_prefix(&err, "the answer is not JSON");
    block_fail_after(visit, attempts, "invalid_json", err.message);
    return false;
}

const struct block_type http_request_block = {
    .name = "http_request",
    .doc = "Calls an HTTP connection, and puts the answer into the message.",
    .category = ACTION,
    .risk = RISK_EXTERNAL,
    .carries_data = true,
    .fields = fields,
    .config_size = sizeof(struct http_request),
    .run = run,
    .prepare = prepare,
    .install = install,
    .uninstall = courier_uninstall,
};

const struct courier_type http_courier = {
    "$http_request/", &flow_http_kind, {outbound_hear, outbound_sweep}, read_answer};
