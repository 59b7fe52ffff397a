/* mongodb: the options of a MongoDB connector and of its actions. */
#pragma once

#include "proto/kind.h"
#include "proto/kinds/ssl.h"

enum mongo_type { MONGO_SINGLE, MONGO_REPLICA_SET, MONGO_SHARDED };

struct mongodb_servers {
    enum mongo_type mongo_type;
    const char *servers, *replica_set_name, *w_mode;
};

struct mongodb_config {
    struct mongodb_servers parameters;
    const char *database, *username, *password, *auth_source;
    bool srv_record;
    int64_t pool_size;
    struct duration connect_timeout, request_timeout;
    struct ssl_options ssl;
};

struct mongodb_parameters {
    const char *collection, *payload_template;
    struct texts date_fields;
};

extern const struct kind mongodb_kind;

MUST_USE bool mongodb_check_collection(struct bytes name, struct error *err);
