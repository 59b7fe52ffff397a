/* rocketmq: the options of a connector and an action on Apache RocketMQ. */
#pragma once

#include "proto/kinds/framed.h"

enum { ROCKETMQ_NAME_MAX_LEN = 127 };

struct rocketmq_config {
    struct framed_config framed;
    const char *namespace, *access_key, *secret_key, *security_token;
};

struct rocketmq_parameters {
    const char *topic, *template, *key, *tag, *strategy;
    struct duration refresh_interval;
};

extern const struct kind rocketmq_kind;

/* The template whose text chooses a row's queue; NULL if the queues take turns. */
const char *rocketmq_dispatch_key(const struct rocketmq_parameters *parameters);
