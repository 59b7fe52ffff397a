/* producer: writes batches to Kafka, with a client for each action, since that is where the settings lie.
 *
 * A client that meets a fault of the cluster or the settings is closed, and the next batch makes a new one:
 * so the outbox alone retries, and nothing lingers in the library to arrive out of order. */
#pragma once

#include "common/list.h"
#include "sinkd/kafka/message.h"

void producers_write(struct list *producers, const struct kafka_config *config, struct batch *batch);
void producers_close(struct list *producers); /* with no batch under way */
