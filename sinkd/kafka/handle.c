#include "sinkd/kafka/handle.h"

#include "common/template.h"
#include "sinkd/blocking.h"

enum { CLOSING_THREADS = 16, LONGEST_BACKOFF_MS = 2000 };

struct opened {
    struct handle handle;
    uv_async_t woken;
    struct task *reader;
    struct job closing;
};

static bool apply(rd_kafka_conf_t *conf, struct value settings, struct error *err)
{
    EACH_MEMBER(each, settings) {
        SCOPED(buffer) text = {0};
        template_show(&text, each->value);
        if (rd_kafka_conf_set(conf, each->key.data, buffer_text(&text), err->message, sizeof(err->message))) {
            err->code = ERR_INVALID;
            return false;
        }
    }
    return true;
}

static struct value path_of(const char *given)
{
    return value_text(given && !ssl_is_pem(given) ? given : NULL);
}

static struct value pem_of(const char *given)
{
    return value_text(given && ssl_is_pem(given) ? given : NULL);
}

static struct value tls_settings(struct arena *arena, const struct ssl_options *ssl)
{
    bool verifies = ssl->verify == VERIFY_PEER;
    return OBJECT(arena, {"enable.ssl.certificate.verification", value_bool(verifies)},
                  {"ssl.endpoint.identification.algorithm", value_text(verifies ? "https" : "none")},
                  {"ssl.ca.location", path_of(ssl->cacertfile)}, {"ssl.ca.pem", pem_of(ssl->cacertfile)},
                  {"ssl.certificate.location", path_of(ssl->certfile)},
                  {"ssl.certificate.pem", pem_of(ssl->certfile)}, {"ssl.key.location", path_of(ssl->keyfile)},
                  {"ssl.key.pem", pem_of(ssl->keyfile)}, {"ssl.key.password", value_text(ssl->password)});
}

static struct value connection_settings(struct arena *arena, const struct kafka_config *config)
{
    static const char *const protocols[2][2] = {{"plaintext", "ssl"}, {"sasl_plaintext", "sasl_ssl"}};
    static const char *const mechanisms[] = {"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"};
    const struct kafka_login *login = &config->authentication;
    return OBJECT(
        arena, {"bootstrap.servers", value_text(config->bootstrap_hosts)},
        {"client.id", value_text(config->client_id)},
        {"security.protocol", value_text(protocols[login->username != NULL][config->ssl.enable])},
        {"sasl.mechanism", value_text(login->username ? mechanisms[login->mechanism] : NULL)},
        {"sasl.username", value_text(login->username)}, {"sasl.password", value_text(login->password)},
        {"socket.connection.setup.timeout.ms", value_int(config->connect_timeout.ms)},
        {"topic.metadata.refresh.fast.interval.ms", value_int(config->min_metadata_refresh_interval.ms)},
        {"socket.send.buffer.bytes", value_int(config->socket_opts.sndbuf.bytes)},
        {"socket.receive.buffer.bytes", value_int(config->socket_opts.recbuf.bytes)},
        {"socket.nagle.disable", value_bool(config->socket_opts.nodelay)},
        {"socket.keepalive.enable", value_bool(true)},
        {"reconnect.backoff.max.ms", value_int(LONGEST_BACKOFF_MS)});
}

rd_kafka_t *client_new(rd_kafka_type_t type, const struct kafka_config *config, struct value settings,
                       struct error *err)
{
    SCOPED(arena) arena = {0};
    rd_kafka_conf_t *conf = rd_kafka_conf_new();
    rd_kafka_conf_set_log_cb(conf, NULL);
    rd_kafka_conf_set_events(conf,
                             RD_KAFKA_EVENT_ERROR |
                                 (type == RD_KAFKA_PRODUCER ? RD_KAFKA_EVENT_DR : RD_KAFKA_EVENT_REBALANCE));
    bool is_set = apply(conf, connection_settings(&arena, config), err) && apply(conf, settings, err) &&
                  (!config->ssl.enable || apply(conf, tls_settings(&arena, &config->ssl), err));
    rd_kafka_t *client = is_set ? rd_kafka_new(type, conf, err->message, sizeof(err->message)) : NULL;
    if (!client) {
        err->code = ERR_INVALID;
        rd_kafka_conf_destroy(conf);
    }
    return client;
}

bool client_is_beaten(rd_kafka_event_t *event, struct error *trouble)
{
    rd_kafka_resp_err_t code = rd_kafka_event_error(event);
    if (code != RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || !trouble->code)
        error_set(trouble, ERR_UNAVAILABLE, "%s", rd_kafka_event_error_string(event));
    return code == RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN || code == RD_KAFKA_RESP_ERR__AUTHENTICATION ||
           rd_kafka_event_error_is_fatal(event);
}

static void wake_loop(rd_kafka_t *client, void *woken)
{
    (void)client;
    uv_async_send(woken);
}

static void on_woken(uv_async_t *woken)
{
    struct opened *opened = CONTAINER_OF(woken, opened, woken);
    if (opened->reader)
        loop_defer(opened->reader);
}

struct handle *handle_open(rd_kafka_type_t type, const struct kafka_config *config, struct value settings,
                           struct task *reader, struct error *err)
{
    rd_kafka_t *client = client_new(type, config, settings, err);
    if (!client)
        return NULL;
    bool consumes = type == RD_KAFKA_CONSUMER;
    if (consumes)
        rd_kafka_poll_set_consumer(client);
    struct opened *opened = NEW(opened);
    opened->handle =
        (struct handle){client, (consumes ? rd_kafka_queue_get_consumer : rd_kafka_queue_get_main)(client)};
    opened->reader = reader;
    uv_async_init(uv_default_loop(), &opened->woken, on_woken);
    rd_kafka_queue_cb_event_enable(opened->handle.events, wake_loop, &opened->woken);
    loop_defer(reader);
    return &opened->handle;
}

static void destroy(struct job *job, void **session)
{
    (void)session;
    const struct handle *handle = &CONTAINER_OF(job, opened, closing)->handle;
    if (rd_kafka_type(handle->client) == RD_KAFKA_CONSUMER)
        rd_kafka_consumer_close(handle->client);
    rd_kafka_queue_destroy(handle->events);
    rd_kafka_destroy(handle->client);
}

static void on_closed(uv_handle_t *woken)
{
    free(CONTAINER_OF(woken, opened, woken));
}

static void on_destroyed(struct job *job)
{
    uv_close((uv_handle_t *)&CONTAINER_OF(job, opened, closing)->woken, on_closed);
}

void handle_close(struct handle *handle)
{
    static struct blocking *closers;
    if (!handle)
        return;
    struct opened *opened = CONTAINER_OF(handle, opened, handle);
    rd_kafka_queue_cb_event_enable(handle->events, NULL, NULL);
    loop_cancel(TAKE(opened->reader));
    opened->closing = (struct job){destroy, on_destroyed};
    closers = closers ?: blocking_new(CLOSING_THREADS, NULL);
    blocking_run(closers, &opened->closing);
}
