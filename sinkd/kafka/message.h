/* message: what a Kafka action makes of a row. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "proto/kinds/kafka.h"
#include "sinkd/driver.h"

struct action {
    const struct kafka_parameters *parameters;
    bool has_one_topic;
    const struct template *topic, *key, *value, *timestamp, *headers; /* NULL where there is none */
    const struct template **more_headers;                             /* a name, then its value */
};

const void *action_prepare(void *connector, const void *loaded, struct setup *setup, struct error *err);

/* Zero it, and use it for one row after another. */
struct kafka_record {
    struct buffer topic, key, rendered;
    struct bytes value;
    int64_t timestamp;
    rd_kafka_headers_t *headers; /* the caller may take them */
};

void kafka_record_release(struct kafka_record *record);
MUST_USE bool action_render(struct batch *batch, size_t index, struct kafka_record *out, struct error *err);
