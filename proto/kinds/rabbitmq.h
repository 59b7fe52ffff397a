/* rabbitmq: the options of a RabbitMQ connector, of its actions and of its sources. */
#pragma once

#include "proto/kind.h"
#include "proto/kinds/ssl.h"

enum { AMQP_NAME_MAX_LEN = 255 };

struct rabbitmq_config {
    const char *server, *username, *password, *virtual_host;
    int64_t port, pool_size;
    struct duration timeout, heartbeat;
    struct ssl_options ssl;
};

enum delivery_mode { NON_PERSISTENT, PERSISTENT };

struct rabbitmq_parameters {
    const char *exchange, *routing_key, *payload_template;
    enum delivery_mode delivery_mode;
    bool wait_for_publish_confirmations;
    struct duration publish_confirmation_timeout;
};

struct rabbitmq_source {
    const char *queue;
    int64_t prefetch_count;
    bool no_ack;
};

extern const struct kind rabbitmq_kind;
