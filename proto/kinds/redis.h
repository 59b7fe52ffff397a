/* redis: the options of a Redis connector and of its actions. */
#pragma once

#include "proto/kind.h"
#include "proto/kinds/ssl.h"

enum redis_type { REDIS_SINGLE, REDIS_SENTINEL, REDIS_CLUSTER };

struct redis_server {
    enum redis_type redis_type;
    const char *server; /* one or more, with commas between */
    const char *username, *password;
    const char *sentinel, *sentinel_username, *sentinel_password;
    int64_t database, pool_size;
};

/* Names its server by .url or by .parameters.server; what the URL holds wins. */
struct redis_config {
    const char *url;
    struct redis_server parameters;
    struct ssl_options ssl;
    struct duration connect_timeout, request_timeout;
};

struct redis_parameters {
    struct texts command_template;
    enum redis_type redis_type;
};

extern const struct kind redis_kind;
