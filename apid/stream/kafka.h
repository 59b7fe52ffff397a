/* kafka: the connectors of the kafka sink, and of streams of that type. */
#pragma once

#include "apid/stream/making.h"

bool make_kafka_sink(struct making *making);
bool make_kafka_source(struct making *making, struct value datasource);
