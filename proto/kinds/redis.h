/* redis: the options of a Redis connector and of its actions. */
#pragma once

#include "proto/kind.h"
#include "proto/kinds/ssl.h"

struct redis_server {
    const char *redis_type, *server, *username, *password;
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
    const char *redis_type;
};

extern const struct kind redis_kind;
