/* pulsar: the options of an action on Apache Pulsar's REST producer. */
#pragma once

#include "proto/kinds/http_database.h"

struct pulsar_message {
    const char *key, *value;
};

struct pulsar_parameters {
    const char *pulsar_topic;
    struct pulsar_message message;
    unsigned strategy;
};

struct pulsar_topic {
    struct bytes domain, tenant, namespace, name;
};

extern const struct kind pulsar_kind;

/* NAME, TENANT/NAMESPACE/NAME, or that after persistent:// or non-persistent://. The parts borrow. */
MUST_USE bool pulsar_topic_parse(struct bytes text, struct pulsar_topic *out, struct error *err);
