#include "common/settings.h"

#include <ctype.h>
#include <inttypes.h>

#include "common/address.h"
#include "common/bridge/bridge.h"
#include "common/file.h"
#include "common/network.h"
#include "common/settings_environment.h"
#include "common/topic.h"

const char *const dialect_names[] = {"payload", "emqx", "stream", NULL};
const char *const topic_dialect_names[] = {"payload", "emqx", NULL};

static bool check_node_id(struct bytes id, struct error *err)
{
    for (size_t i = 0; i < id.len; i++)
        if (!isalnum((unsigned char)id.data[i]) && !strchr("._-", id.data[i]))
            return error_set(err, ERR_INVALID, "may hold only letters, digits, dots, dashes and underscores");
    return true;
}

static const struct field node_fields[] = {
    FIELD(node_settings, id, .preset = "weir-node-1", .min = 1, .max = 64, .check = check_node_id,
          .doc = "This node's name in answers and rows."),
    FIELD(node_settings, data_dir, .preset = "./data", .min = 1, .doc = "Where everything is stored."),
    FIELD(node_settings, socket_dir, .min = 1,
          .doc = "Where the daemons' sockets lie. By default, run/ in the data directory."),
    FIELD(node_settings, max_disk, .min = 1 * MIB,
          .doc = "Bound on stored queues. By default, the disk's free space less a reserve."),
    FIELD(node_settings, commit_interval, .preset = "0ms", .max = 60000,
          .doc = "Least time between commits: later acknowledgements, for fewer writes."),
    {0},
};

#define LISTENER_FIELDS(on, address, connections)                                                    \
    FIELD(listener_settings, enabled, .preset = on, .doc = "Whether to listen."),                    \
        FIELD(listener_settings, bind, .preset = address, .check = address_check,                    \
              .doc = "Address and port."),                                                           \
        FIELD(listener_settings, max_connections, .preset = connections, .min = 1, .max = INT32_MAX, \
              .doc = "More are refused."),                                                           \
        FIELD(listener_settings, backlog, .preset = "1024", .min = 1, .max = INT32_MAX,              \
              .doc = "Connections that may wait to be accepted.")

#define MQTT_FIELDS(on, address)                                    \
    LISTENER_FIELDS(on, address, "1000000"),                        \
        FIELD(listener_settings, proxy_protocol, .preset = "false", \
              .doc = "Requires a PROXY header, and believes its addresses.")

#define CERTIFICATE_FIELDS                                                                            \
    FIELD(listener_settings, cert_file, .min = 1, .doc = "The certificate, then its chain, in PEM."), \
        FIELD(listener_settings, key_file, .min = 1, .doc = "Its key, in PEM.")

#define TLS_FIELDS                                                      \
    CERTIFICATE_FIELDS,                                                 \
        FIELD(listener_settings, client_certificates, .preset = "none", \
              .choices = CHOICES("none", "optional", "required"),       \
              .doc = "Whether clients show certificates."),             \
        FIELD(listener_settings, ca_file, .min = 1, .doc = "The authorities that sign those, in PEM.")

#define WEBSOCKET_FIELDS                                    \
    FIELD(listener_settings, path, .check = check_url_path, \
          .doc = "The only path that is served. By default, any is.")

static bool check_url_path(struct bytes path, struct error *err)
{
    return (bytes_start(path, BYTES("/")) && !bytes_contain(path, BYTES("?"))) ||
           error_set(err, ERR_INVALID, "expected a path such as \"/mqtt\"");
}

static const struct field tcp_fields[] = {MQTT_FIELDS("true", "0.0.0.0:1883"), {0}};
static const struct field tls_fields[] = {MQTT_FIELDS("false", "0.0.0.0:8883"), TLS_FIELDS, {0}};
static const struct field ws_fields[] = {MQTT_FIELDS("false", "0.0.0.0:8083"), WEBSOCKET_FIELDS, {0}};
static const struct field wss_fields[] = {
    MQTT_FIELDS("false", "0.0.0.0:8084"), TLS_FIELDS, WEBSOCKET_FIELDS, {0}};
static const struct field api_fields[] = {
    LISTENER_FIELDS("true", "127.0.0.1:18083", "1024"), CERTIFICATE_FIELDS, {0}};

static bool check_listener(const char *name, const struct listener_settings *listener, bool is_tls,
                           struct error *err)
{
    if (!listener->enabled || !is_tls)
        return true;
    if (!listener->cert_file || !listener->key_file)
        return error_set(err, ERR_INVALID, "listeners.%s.%s: is required for TLS", name,
                         listener->cert_file ? "key_file" : "cert_file");
    if (listener->client_certificates && !listener->ca_file)
        return error_set(err, ERR_INVALID, "listeners.%s.ca_file: is required to check client certificates",
                         name);
    if (listener->ca_file && !listener->client_certificates)
        return error_set(err, ERR_INVALID,
                         "listeners.%s.ca_file: needs client_certificates = \"required\" or \"optional\"",
                         name);
    return true;
}

static bool check_listeners(const struct listeners_settings *all, struct error *err)
{
    return check_listener("tls", &all->tls, true, err) && check_listener("wss", &all->wss, true, err) &&
           check_listener("api", &all->api, all->api.cert_file || all->api.key_file, err);
}

static const struct field workers_fields[] = {
    FIELD(workers_settings, bind, .check = address_check,
          .doc = "Where ruled takes workers from other hosts. Without it, it takes none."),
    FIELD(workers_settings, secret_key_file, .doc = "ruled's key, from `weir keygen`."),
    FIELD(workers_settings, keys, .doc = "The public keys of the workers that may join."),
    {0},
};

static const struct field listeners_fields[] = {
    FIELD(listeners_settings, tcp, .fields = tcp_fields, .doc = "MQTT over TCP."),
    FIELD(listeners_settings, tls, .fields = tls_fields, .doc = "MQTT over TLS."),
    FIELD(listeners_settings, ws, .fields = ws_fields, .doc = "MQTT over WebSocket."),
    FIELD(listeners_settings, wss, .fields = wss_fields, .doc = "MQTT over WebSocket over TLS."),
    FIELD(listeners_settings, api, .fields = api_fields,
          .doc = "The REST API; with a certificate, over HTTPS."),
    FIELD(listeners_settings, workers, .fields = workers_fields, .doc = "sinkd workers on other hosts."),
    {0},
};

static const struct field logging_fields[] = {
    FIELD(logging_settings, level, .choices = log_level_names, .preset = "info",
          .doc = "The least that is logged."),
    {0},
};

static const struct field session_fields[] = {
    FIELD(
        session_settings, max_offline_queue, .preset = "0", .max = INT32_MAX,
        .doc =
            "Messages that may wait for one session before new ones at QoS 1 and 2 are dropped; 0 for any."),
    FIELD(session_settings, max_qos0_backlog, .preset = "100000", .max = INT32_MAX,
          .doc = "QoS 0 messages that may wait for one slow subscriber."),
    FIELD(session_settings, max_inflight_messages, .preset = "65535", .min = 1, .max = 65535,
          .doc = "Messages that one subscriber may have unacknowledged."),
    FIELD(session_settings, max_session_expiry_secs, .preset = "4294967295", .max = UINT32_MAX,
          .doc = "The longest that a session outlives its connection. The default means for ever."),
    FIELD(session_settings, max_keep_alive_secs, .preset = "0", .max = 65535,
          .doc = "The longest keep-alive that an MQTT 5 client is granted; 0 for any."),
    FIELD(session_settings, keep_alive_grace, .preset = "1.5", .min = 1, .max = 10,
          .doc = "How many keep-alive periods of silence end a connection."),
    {0},
};

static const struct field sys_fields[] = {
    FIELD(sys_settings, interval, .preset = "10s", .min = 10,
          .doc = "Time between updates of the $SYS topics."),
    {0},
};

static const struct field rules_engine_fields[] = {
    FIELD(rules_engine_settings, dialect, .choices = topic_dialect_names, .preset = "payload",
          .doc = "The SQL dialect of new rules that name none."),
    FIELD(rules_engine_settings, window_channel_depth, .preset = "65536", .min = 1, .max = 1000000,
          .doc = "Messages that may wait in memory for the rules."),
    FIELD(rules_engine_settings, backpressure_policy, .preset = "SpillToDisk",
          .choices = CHOICES("SpillToDisk", "Block", "DropNewest", "DropOldest", "RejectPublisher"),
          .doc = "What happens to messages past that depth."),
    FIELD(rules_engine_settings, spill_dir,
          .doc = "Where queues are stored, in place of the data directory. Empty refuses overflow, as "
                 "RejectPublisher does."),
    {0},
};

#define CACHE(...) FIELD_AS(cache_settings, __VA_ARGS__)

const struct field cache_fields[] = {
    CACHE(enable, "enableCache", .preset = "true",
          .doc = "false makes a message that fails a dead letter, unless there is a resendInterval."),
    CACHE(memory_threshold, "memoryCacheThreshold", .preset = "0", .max = INT32_MAX,
          .doc = "Messages that wait in memory; later ones wait on disk. 0 goes by their size."),
    CACHE(max_disk, "maxDiskCache", .preset = "0", .max = INT32_MAX,
          .doc = "Messages that may wait beyond those, before the oldest are dropped; 0 for any."),
    CACHE(page_size, "bufferPageSize", .preset = "0", .max = INT32_MAX,
          .doc = "Most messages that are written to disk, or read back, as one piece. 0 goes by their size."),
    CACHE(resend_interval, "resendInterval", .preset = "0", .max = INT32_MAX,
          .doc = "Milliseconds between retries, and between cached messages."),
    CACHE(clean_at_stop, "cleanCacheAtStop", .preset = "false",
          .doc = "Drops the cached messages when the rule is stopped."),
    CACHE(alter_queue, "resendAlterQueue", .preset = "false",
          .doc = "Cached messages wait in a queue of their own, and live ones pass them."),
    CACHE(resend_priority, "resendPriority", .preset = "0", .min = -1, .max = 1,
          .doc = "With that queue: -1 sends live messages first, 1 cached ones, 0 both at once."),
    CACHE(indicator_field, "resendIndicatorField",
          .doc = "With that queue: a column that is set to true in cached messages."),
    {0},
};

static const struct field streams_fields[] = {
    FIELD(streams_settings, directories, .preset = "[]",
          .doc = "File streams and tables may read only inside these. A relative path starts at the first."),
    {0},
};

static const struct field flows_fields[] = {
    FIELD(flows_settings, allow_private, .preset = "[]", .check = network_check,
          .doc =
              "Private ranges that flows may call, such as `\"192.168.0.0/16\"`. Each worker reads its own."),
    FIELD(flows_settings, max_short_timers, .preset = "64",
          .doc = "Running timers of 60 s or less that have no key."),
    FIELD(flows_settings, max_long_timers, .preset = "10000", .doc = "Longer ones that have no key."),
    FIELD(flows_settings, max_keyed_timers, .preset = "100000", .doc = "Running timers that have a key."),
    {0},
};

static bool check_tcp_endpoint(struct bytes text, struct error *err)
{
    return bytes_start(text, BYTES("tcp://")) || error_set(err, ERR_INVALID, "expected tcp://host:port");
}

static const struct field instance_fields[] = {
    FIELD(sinkd_instance, name, .required = true, .doc = "The worker's --name."),
    FIELD(sinkd_instance, connectors, .required = true, .min = 1, .doc = "The connectors that it serves."),
    {0},
};

static const struct field sinkd_fields[] = {
    FIELD(sinkd_settings, workers, .preset = "1", .max = 256, .doc = "How many workers `weir run` starts."),
    FIELD(sinkd_settings, connectors, .min = 1,
          .doc = "The connectors that workers serve, by name or id. By default, all."),
    FIELD(sinkd_settings, instances, .fields = instance_fields, .item_size = sizeof(struct sinkd_instance),
          .doc = "Workers that have a list of connectors of their own."),
    FIELD(sinkd_settings, connect, .check = check_tcp_endpoint,
          .doc = "A ruled on another host, to join instead of this host's."),
    FIELD(sinkd_settings, server_key, .doc = "That ruled's public key."),
    FIELD(sinkd_settings, secret_key_file, .doc = "This worker's key, from `weir keygen`."),
    FIELD(sinkd_settings, directories, .min = 1,
          .doc = "Workers write files only inside these, which must exist. A relative path starts at the "
                 "first. By default, files/ in the data directory."),
    {0},
};

const char *const webhook_encoding_names[] = {"plain", "base64", "base62", NULL};

static bool check_webhook_topic(struct bytes filter, struct error *err)
{
    return topic_check_filter(filter, err) &&
           (!topic_is_reserved(filter) || error_set(err, ERR_INVALID, "no client publishes there"));
}

static const struct field webhook_rule_fields[] = {
    FIELD(webhook_rule, event, .required = true,
          .choices = CHOICES("on_client_connack", "on_client_disconnected", "on_message_publish"),
          .doc = "What to post."),
    FIELD(webhook_rule, topic, .check = check_webhook_topic,
          .doc = "For on_message_publish: a topic filter. By default, `#`."),
    {0},
};

static const struct field webhook_body_fields[] = {
    FIELD(webhook_body, encoding, .choices = webhook_encoding_names, .preset = "plain",
          .doc = "How a payload is written in the body."),
    {0},
};

static const struct field webhook_fields[] = {
    FIELD(webhook_settings, url, .referable = true,
          .doc = "Where events are posted, or a secret's reference."),
    FIELD(webhook_settings, headers, .referable = true,
          .doc = "Sent with every request. A value may be a secret's reference."),
    FIELD(webhook_settings, body, .fields = webhook_body_fields),
    FIELD(webhook_settings, pool_size, .preset = "32", .min = 1, .max = 1024,
          .doc = "Most requests under way from one worker."),
    FIELD(webhook_settings, events, .fields = webhook_rule_fields, .item_size = sizeof(struct webhook_rule),
          .doc = "The events to post."),
    {0},
};

static bool check_webhook(const struct webhook_settings *webhook, struct error *err)
{
    const struct webhook_rule *rules = webhook->events.items;
    for (size_t i = 0; i < webhook->events.count; i++)
        if (rules[i].topic && rules[i].event != ON_MESSAGE_PUBLISH)
            return error_set(err, ERR_INVALID, "webhook.events[%zu].topic: is only for on_message_publish",
                             i);
    return webhook->url || !webhook->events.count ||
           error_set(err, ERR_INVALID, "webhook.url: is required with webhook.events");
}

const struct field settings_fields[] = {
    FIELD(settings, node, .fields = node_fields),
    FIELD(settings, listeners, .fields = listeners_fields),
    FIELD(settings, logging, .fields = logging_fields),
    FIELD(settings, auth, .fields = auth_fields),
    FIELD(settings, tenants, .fields = tenants_fields),
    FIELD(settings, quotas, .fields = quotas_fields),
    FIELD(settings, session, .fields = session_fields),
    FIELD(settings, sys, .fields = sys_fields),
    FIELD(settings, rules_engine, .fields = rules_engine_fields, .alias = "rules"),
    FIELD(settings, streams, .fields = streams_fields),
    FIELD(settings, flows, .fields = flows_fields),
    FIELD(settings, sink, .fields = cache_fields),
    FIELD(settings, sinkd, .fields = sinkd_fields),
    FIELD(settings, webhook, .fields = webhook_fields),
    FIELD(settings, secrets, .fields = secrets_fields),
    {0},
};

/* A message from fields_load() starts with the path of the key at fault. */
static void add_place(const char *file, struct value places, struct error *err)
{
    struct bytes message = bytes_of(err->message);
    struct bytes path = bytes_cut(&message, ':');
    struct value place = UNDEFINED;
    EACH_MEMBER(key, places) {
        if (bytes_start(path, key->key) &&
            (path.len == key->key.len || strchr(".[", path.data[key->key.len])))
            place = key->value;
    }
    if (place.type == VALUE_INT)
        error_prefix(err, "line %" PRId64, place.integer);
    error_prefix(err, "%.*s", SHOW(place.type == VALUE_STRING ? value_bytes(place) : bytes_of(file)));
}

bool settings_document(struct arena *arena, const char *path, struct value *document, struct error *err)
{
    struct bytes text = BYTES("");
    struct builder lines = builder_object(arena);
    return (!path || file_read(arena, path, &text, err)) &&
           bridge_parse_toml(arena, text, document, &lines, err);
}

const struct settings *settings_load(struct arena *arena, const char *path, struct error *err)
{
    SCOPED(arena) scratch = {0};
    struct bytes text = BYTES("");
    if (path && !file_read(&scratch, path, &text, err))
        return NULL;

    struct settings *settings = ARENA_NEW(arena, settings);
    struct builder places = builder_object(&scratch);
    struct value document;
    bool is_parsed = bridge_parse_toml(&scratch, text, &document, &places, err);
    if (is_parsed && !settings_override(&scratch, settings_fields, &document, &places, err))
        return NULL;
    if (!is_parsed || !fields_load(settings_fields, document, arena, settings, err) ||
        !check_webhook(&settings->webhook, err) || !check_listeners(&settings->listeners, err)) {
        add_place(path ?: "default settings", places.value, err);
        return NULL;
    }
    if (!settings->node.socket_dir)
        settings->node.socket_dir = arena_printf(arena, "%s/run", settings->node.data_dir);
    struct sinkd_settings *sinkd = &settings->sinkd;
    if (!sinkd->directories.count) {
        sinkd->own_directory = arena_printf(arena, "%s/files", settings->node.data_dir);
        sinkd->directories = (struct texts){&sinkd->own_directory, 1};
    }
    struct rules_engine_settings *rules = &settings->rules_engine;
    if (rules->spill_dir && !*rules->spill_dir && rules->backpressure_policy == SPILL_TO_DISK)
        rules->backpressure_policy = REJECT_PUBLISHER;
    if (!rules->spill_dir || !*rules->spill_dir)
        rules->spill_dir = settings->node.data_dir;
    return settings;
}
