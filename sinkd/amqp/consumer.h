/* consumer: a RabbitMQ queue as a source. Its connector is a struct amqp_server. */
#pragma once

#include "sinkd/source.h"

extern const struct source_driver amqp_consumer;
