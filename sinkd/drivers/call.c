/* call: makes the HTTP requests of flows, one for each row, and replies with the answer: see proto/errand.h.
 * It serves HTTP connections, InfluxDB connections and webhook endpoints. */
#include <inttypes.h>
#include <openssl/hmac.h>

#include "common/clock.h"
#include "common/encode.h"
#include "proto/errand.h"
#include "sinkd/http/oauth.h"
#include "sinkd/http/verdict.h"

/* The blocks' own windows bound what is under way; this only keeps one from starving the rest. */
enum { LANES = 512, LONGEST_WAIT_MS = 30000 };

struct connection {
    const struct http_connection *config;
    struct url url;
    struct text_pair login; /* a header; .name is NULL if there is none, or if it comes by OAuth */
    struct oauth *oauth;
    struct bytes signing_key;
    struct http_client *client;
};

/* One attempt. */
struct attempt {
    struct connection *connection;
    struct batch *batch;
    struct errand errand;
    struct oauth_waiter waiter;
    bool has_renewed_token;
};

static const char *const fault_codes[] = {
    [HTTP_BROKEN] = "connect",
    [HTTP_TIMED_OUT] = "timeout",
    [HTTP_TLS_FAILED] = "tls",
    [HTTP_BLOCKED] = "ssrf_blocked",
};

static struct text_pair fixed_login(const struct http_connection *config, struct setup *setup)
{
    const struct login *auth = &config->auth;
    struct arena *arena = setup->arena;
    if (auth->header_name)
        return (struct text_pair){auth->header_name, auth->value};
    const char *text = NULL;
    if (auth->token)
        text = arena_printf(arena, "%s %s", config->version ? "Token" : "Bearer", auth->token);
    else if (auth->username)
        text =
            http_basic_login(setup, bytes_of(arena_printf(arena, "%s:%s", auth->username, auth->password)));
    return (struct text_pair){text ? "Authorization" : NULL, text};
}

static void *call_open(const void *loaded, struct setup *setup, struct error *err)
{
    struct connection *connection = ARENA_NEW(setup->arena, connection);
    const struct http_connection *config = connection->config = loaded;
    SCOPED(buffer) key = {0};
    if (!url_parse(bytes_of(config->url), &connection->url, err) ||
        (config->secret && !webhook_secret_decode(bytes_of(config->secret), &key, err)) ||
        (config->auth.type == LOGIN_OAUTH2 && !(connection->oauth = oauth_open(config, setup, err))))
        return NULL;
    connection->signing_key = arena_copy(setup->arena, buffer_bytes(&key));
    connection->login = fixed_login(config, setup);
    setup->lanes = LANES;
    connection->client = http_client_new(&(struct http_client_options){
        connection->url, &config->tls, {LONGEST_WAIT_MS}, {LONGEST_WAIT_MS}, LANES, .is_guarded = true});
    return connection;
}

static const void *call_prepare(void *connector, const void *parameters, struct setup *setup,
                                struct error *err)
{
    (void)parameters, (void)setup, (void)err;
    return connector;
}

static void call_probe(void *connector, const void *action, struct probe *probe)
{
    (void)action;
    http_dial(((struct connection *)connector)->client, probe);
}

static void call_close(void *connector)
{
    struct connection *connection = connector;
    oauth_close(connection->oauth);
    http_client_free(connection->client);
}

/* The verdict is the row's alone: ending the batch with it would give back the calls that are queued. */
static void conclude(struct attempt *attempt, enum verdict verdict, const char *reason, struct value reply)
{
    batch_reply(attempt->batch, 0, reply);
    batch_mark(attempt->batch, 0, verdict, reason);
    batch_end(attempt->batch, VERDICT_UNTRIED, NULL);
    free(attempt);
}

static void fail(struct attempt *attempt, enum verdict verdict, const char *reason, const char *code,
                 bool is_final)
{
    SCOPED(arena) arena = {0};
    conclude(attempt, verdict, reason,
             OBJECT(&arena, {"code", value_text(code)}, {"is_final", value_bool(is_final)}));
}

/* Only InfluxDB's words are quoted: others may echo a token, and the flow gets their body anyway. */
static const char *describe(const struct attempt *attempt, const struct http_reply *reply,
                            struct arena *arena)
{
    struct bytes words = attempt->connection->config->version ? reply->body : BYTES("");
    return arena_printf(arena, "HTTP %ld%s%.*s", reply->status, words.len ? ": " : "", SHOW(words));
}

static void report(struct attempt *attempt, const struct http_reply *reply)
{
    SCOPED(arena) arena = {0};
    bool is_read = attempt->errand.reads_answer, is_good = reply->status < (is_read ? 400 : 300);
    enum verdict verdict = is_good ? VERDICT_DELIVERED : http_verdict(reply);
    bool is_transient = http_is_transient(reply);
    /* Only a 429 surely speaks of every call. The others may be this one's fault, and must not hold up the
     * rest. */
    if (is_transient && reply->status != 429)
        verdict = VERDICT_RETRY;
    const char *code = !is_good ? "http_status" : is_read && reply->is_cut ? "too_large" : NULL;
    batch_retry_after(attempt->batch, reply->retry_after_ms);
    conclude(attempt, verdict, is_good ? NULL : describe(attempt, reply, &arena),
             OBJECT(&arena, {"code", value_text(code)}, {"is_final", value_bool(!is_transient)},
                    {"status", value_int(reply->status)},
                    {"headers", is_read ? http_reply_headers(reply, &arena) : UNDEFINED},
                    {"body", is_read ? value_string(reply->body) : UNDEFINED}));
}

static void on_reply(struct batch *batch, const struct http_reply *reply)
{
    (void)batch;
    struct attempt *attempt = reply->context;
    struct oauth *oauth = attempt->connection->oauth;
    if (reply->fault && !reply->is_cut) {
        fail(attempt, reply->fault == HTTP_TIMED_OUT ? VERDICT_RETRY : VERDICT_UNAVAILABLE, reply->failure,
             fault_codes[reply->fault], !http_is_transient(reply));
    } else if (reply->status == 401 && oauth && !attempt->has_renewed_token) {
        attempt->has_renewed_token = true;
        oauth_doubt(oauth, &attempt->waiter);
        oauth_await(oauth, &attempt->waiter, attempt->errand.timeout_ms);
    } else {
        report(attempt, reply);
    }
}

/* As Standard Webhooks 1.0 has it. */
static void sign(struct http_request *request, struct bytes key, const char *id)
{
    SCOPED(buffer) text = {0};
    SCOPED(buffer) signature = {0};
    int64_t now = clock_wall() / 1000;
    encode_int(&text, now);
    http_add_header(&request->headers, "webhook-id", bytes_of(id));
    http_add_header(&request->headers, "webhook-timestamp", buffer_bytes(&text));

    buffer_clear(&text);
    buffer_printf(&text, "%s.%" PRId64 ".", id, now);
    buffer_add(&text, request->body);
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned len = 0;
    HMAC(EVP_sha256(), key.data, (int)key.len, (const unsigned char *)text.data, text.len, digest, &len);
    buffer_add(&signature, BYTES("v1,"));
    encode_base64(&signature, (struct bytes){(char *)digest, len});
    http_add_header(&request->headers, "webhook-signature", buffer_bytes(&signature));
}

/* For InfluxDB the errand's target is the bucket or database. */
static void add_write_target(struct buffer *out, const struct connection *connection, struct bytes bucket)
{
    const struct http_connection *config = connection->config;
    SCOPED(buffer) query = {0};
    buffer_add(&query, config->version == 1 ? BYTES("db=") : BYTES("bucket="));
    encode_percent(&query, bucket);
    if (config->org) {
        buffer_add(&query, BYTES("&org="));
        encode_percent(&query, bytes_of(config->org));
    }
    url_join_target(out, &connection->url, config->version == 1 ? BYTES("write") : BYTES("api/v2/write"),
                    buffer_bytes(&query));
}

/* Those of the connection win over a block's. */
static void add_headers(struct buffer *out, struct bytes given, struct text_pair login)
{
    while (given.len) {
        const char *name = bytes_cut(&given, '\0').data;
        struct bytes value = bytes_cut(&given, '\0');
        if (!login.name || !bytes_is_nocase(bytes_of(name), login.name))
            http_add_header(out, name, value);
    }
    if (login.name)
        http_add_header(out, login.name, bytes_of(login.text));
}

static void send_request(struct attempt *attempt, struct bytes authorization)
{
    const struct connection *connection = attempt->connection;
    const struct errand *errand = &attempt->errand;
    const struct row *row = batch_row(attempt->batch, 0);
    struct http_request *request = http_request_new(connection->client);
    request->method = errand_methods[errand->method];
    request->host = errand->host;
    request->body = errand_method_has_body(errand->method) ? row->body : (struct bytes){0};
    request->timeout_ms = errand->timeout_ms;
    request->reply_limit = errand->reply_limit;
    request->context = attempt;
    request->done = on_reply;

    struct bytes query = errand->target, path = bytes_cut(&query, '?');
    if (connection->config->version)
        add_write_target(&request->target, connection, errand->target);
    else
        url_join_target(&request->target, &connection->url, path, query);

    struct id_text key = id_text(row->message.id);
    add_headers(&request->headers, errand->headers, connection->login);
    http_add_header(&request->headers, "X-Idempotency-Key", bytes_of(key.text));
    if (authorization.len)
        http_add_header(&request->headers, "Authorization", authorization);
    if (connection->signing_key.len)
        sign(request, connection->signing_key, key.text);
    http_send(request);
}

static void on_token(struct oauth_waiter *waiter, struct bytes authorization,
                     const struct oauth_failure *failure)
{
    struct attempt *attempt = CONTAINER_OF(waiter, attempt, waiter);
    if (failure)
        fail(attempt, VERDICT_UNAVAILABLE, failure->reason,
             failure->is_blocked ? "ssrf_blocked" : "oauth_failed", !failure->is_transient);
    else
        send_request(attempt, authorization);
}

static void call_write(void *connector, struct batch *batch)
{
    struct connection *connection = connector;
    batch_limit(batch, 1);
    struct attempt *attempt = NEW(attempt);
    *attempt = (struct attempt){connection, batch, errand_of(batch_row(batch, 0)), .waiter.done = on_token};
    if (!connection_allows_host(connection->config, attempt->errand.host))
        fail(attempt, VERDICT_REJECTED, "host: it is not among the connection's allowed_hosts",
             "invalid_value", true);
    else if (connection->oauth)
        oauth_await(connection->oauth, &attempt->waiter, attempt->errand.timeout_ms);
    else
        send_request(attempt, BYTES(""));
}

const struct driver call_driver = {call_open, call_prepare, call_write, call_probe, call_close};
