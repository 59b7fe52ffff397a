/* kafka: the options of a connector to a Kafka cluster, of its actions, and of a consumer's sources. */
#pragma once

#include "proto/kind.h"
#include "proto/kinds/ssl.h"

struct kafka_login {
    enum { SASL_PLAIN, SASL_SCRAM_256, SASL_SCRAM_512 } mechanism;
    const char *username, *password; /* both NULL for no login */
};

struct kafka_socket {
    struct size sndbuf, recbuf;
    bool nodelay;
};

struct kafka_config {
    const char *bootstrap_hosts, *client_id;
    struct kafka_login authentication;
    struct duration connect_timeout, metadata_request_timeout, min_metadata_refresh_interval, request_timeout;
    struct kafka_socket socket_opts;
    struct ssl_options ssl;
};

struct kafka_message {
    const char *key, *value, *timestamp;
};

struct kafka_header {
    const char *key, *value;
};

struct kafka_parameters {
    const char *topic;
    struct kafka_message message;
    enum { ACKS_ALL, ACKS_LEADER, ACKS_NONE } required_acks;
    enum { PARTITION_BY_KEY, PARTITION_AT_RANDOM } partition_strategy;
    unsigned compression; /* in kafka_compressions */
    struct size max_batch_bytes;
    struct duration max_linger_time;
    int64_t max_inflight, max_attempts, partitions;
    const char *kafka_headers;
    struct tables kafka_ext_headers; /* of struct kafka_header */
    enum { HEADERS_AS_TEXT, HEADERS_AS_JSON } kafka_header_value_encode_mode;
};

enum kafka_encoding { ENCODED_NOT, ENCODED_BASE64 };

struct kafka_source {
    const char *topic, *group_id;
    enum { RESET_TO_EARLIEST, RESET_TO_LATEST } offset_reset_policy;
    struct duration offset_commit_interval_seconds, max_wait_time, session_timeout;
    struct size max_batch_bytes;
    enum kafka_encoding key_encoding_mode, value_encoding_mode;
};

extern const struct kind confluent_kind, kafka_kind, kafka_consumer_kind;
extern const char *const kafka_compressions[]; /* but for the first, as librdkafka names them */

MUST_USE bool kafka_check_topic(struct bytes name, struct error *err);
