/* settings: the configuration file, which all four daemons and `weir` read. */
#pragma once

#include "common/fields.h"
#include "common/log.h"
#include "common/secret.h"

struct node_settings {
    const char *id, *data_dir, *socket_dir;
    struct size max_disk; /* 0: by the free space */
    struct duration commit_interval;
};

enum client_certificates { CERTIFICATES_NONE, CERTIFICATES_OPTIONAL, CERTIFICATES_REQUIRED };

/* Each listener has keys only for the members that apply to it. */
struct listener_settings {
    bool enabled;
    const char *bind;
    int64_t max_connections, backlog;
    bool proxy_protocol;
    const char *cert_file, *key_file, *ca_file;
    enum client_certificates client_certificates;
    const char *path; /* NULL: any */
};

struct workers_settings {
    const char *bind, *secret_key_file;
    struct texts keys;
};

struct listeners_settings {
    struct listener_settings tcp, tls, ws, wss, api;
    struct workers_settings workers;
};

struct logging_settings {
    enum log_level level;
};

struct auth_jwt_settings {
    const char *secret, *public_key_file, *jwks_url, *ca_file, *acl_claim;
    struct duration jwks_refresh;
    struct text_map claims;
};

struct auth_http_settings {
    const char *url, *ca_file;
    enum auth_method { AUTH_POST, AUTH_GET } method;
    struct text_map headers, body;
    struct duration timeout, cache_ttl;
    int64_t cache_size;
};

struct auth_settings {
    bool enabled, allow_anonymous, use_certificate_name;
    struct texts superusers;
    struct auth_jwt_settings jwt;
    struct auth_http_settings http;
};

struct tenant_rule {
    const char *expression, *listener, *username;
};

struct tenants_settings {
    struct tables rules; /* of struct tenant_rule */
};

/* 0: no limit. */
struct quotas_settings {
    int64_t max_connections_per_tenant, max_sessions_per_tenant, max_retained_per_tenant;
};

struct session_settings {
    int64_t max_offline_queue; /* 0: no limit */
    int64_t max_qos0_backlog, max_inflight_messages, max_session_expiry_secs;
    int64_t max_keep_alive_secs; /* 0: no limit */
    double keep_alive_grace;
};

struct sys_settings {
    struct duration interval;
};

enum dialect { DIALECT_PAYLOAD, DIALECT_EMQX, DIALECT_STREAM };
extern const char *const dialect_names[];
extern const char *const topic_dialect_names[]; /* those of rules that select from topics */

enum backpressure_policy { SPILL_TO_DISK, BLOCK, DROP_NEWEST, DROP_OLDEST, REJECT_PUBLISHER };

struct rules_engine_settings {
    enum dialect dialect;
    int64_t window_channel_depth;
    enum backpressure_policy backpressure_policy;
    const char *spill_dir; /* of mqttd's and ruled's stores; the data directory unless it is given */
};

struct streams_settings {
    struct texts directories;
};

struct flows_settings {
    struct texts allow_private;
    int64_t max_short_timers, max_long_timers, max_keyed_timers;
};

/* How a stream rule's sink keeps what it cannot send yet. A count of 0 means no bound. */
struct cache_settings {
    bool enable, clean_at_stop, alter_queue;
    int64_t memory_threshold, max_disk, page_size;
    int64_t resend_interval, resend_priority;
    const char *indicator_field;
};

extern const struct field cache_fields[];

struct sinkd_instance {
    const char *name;
    struct texts connectors;
};

struct sinkd_settings {
    int64_t workers;
    struct texts connectors; /* none: all */
    struct tables instances; /* of struct sinkd_instance */
    const char *connect, *server_key, *secret_key_file;
    struct texts directories;  /* never empty */
    const char *own_directory; /* the default one, if none was given */
};

enum webhook_event { ON_CLIENT_CONNACK, ON_CLIENT_DISCONNECTED, ON_MESSAGE_PUBLISH, WEBHOOK_EVENTS };
enum webhook_encoding { WEBHOOK_PLAIN, WEBHOOK_BASE64, WEBHOOK_BASE62 };
extern const char *const webhook_encoding_names[];

struct webhook_rule {
    enum webhook_event event;
    const char *topic;
};

struct webhook_settings {
    const char *url;
    struct text_map headers;
    struct webhook_body {
        enum webhook_encoding encoding;
    } body;
    int64_t pool_size;
    struct tables events; /* of struct webhook_rule */
};

struct settings {
    struct node_settings node;
    struct listeners_settings listeners;
    struct logging_settings logging;
    struct auth_settings auth;
    struct tenants_settings tenants;
    struct quotas_settings quotas;
    struct session_settings session;
    struct sys_settings sys;
    struct rules_engine_settings rules_engine;
    struct streams_settings streams;
    struct flows_settings flows;
    struct cache_settings sink;
    struct sinkd_settings sinkd;
    struct webhook_settings webhook;
    struct secrets_settings secrets;
};

extern const struct field settings_fields[];
extern const struct field auth_fields[], tenants_fields[], quotas_fields[]; /* parts of that */

/* Reads a TOML file into the arena; a NULL path gives the defaults. WEIR_* variables override it. An error
 * names the key, and its line or variable. */
const struct settings *settings_load(struct arena *arena, const char *path, struct error *err);
/* The same file as it is written, unchecked and without defaults. */
MUST_USE bool settings_document(struct arena *arena, const char *path, struct value *document,
                                struct error *err);
