/* mqtt: the connectors of sinks and streams whose server is another broker. */
#pragma once

#include "apid/stream/making.h"

bool make_mqtt_sink(struct making *making);
bool make_mqtt_source(struct making *making, struct value datasource);
