/* consumer: a source that reads one topic as a member of a consumer group.
 *
 * An offset is handed to the library, which commits it at intervals and before a partition moves, only once
 * mqttd has that message and all before it on disk. */
#pragma once

#include "common/list.h"
#include "proto/kinds/kafka.h"
#include "sinkd/source.h"

/* An open connector. */
struct cluster {
    const struct kafka_config *config;
    struct list producers;
};

extern const struct source_driver kafka_consumer;
