/* handle: one client of librdkafka, which has threads of its own, and whose events are read on the loop. */
#pragma once

#include <librdkafka/rdkafka.h>

#include "common/loop.h"
#include "proto/kinds/kafka.h"

/* Adds the connector's settings to an object of librdkafka's. From any thread. NULL and *err on failure. */
rd_kafka_t *client_new(rd_kafka_type_t type, const struct kafka_config *config, struct value settings,
                       struct error *err);

/* For an error event. Keeps its reason in *trouble, unless that has a better one; true if there is no point
 * in waiting for the library to get over it. */
bool client_is_beaten(rd_kafka_event_t *event, struct error *trouble);

struct handle {
    rd_kafka_t *client;
    rd_kafka_queue_t *events;
    struct error trouble; /* the last that the library told of */
};

/* Defers `reader` when an event comes to an empty queue, so that must read until there is none. */
struct handle *handle_open(rd_kafka_type_t type, const struct kafka_config *config, struct value settings,
                           struct task *reader, struct error *err);
/* Abandons what is unsent; a consumer commits its offsets and leaves its group. Never waits; accepts NULL. */
void handle_close(struct handle *handle);
