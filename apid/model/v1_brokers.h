/* v1_brokers: the v1 kinds mqtt_bridge and kafka, as parts of their rows in v1_kinds.c. */
#pragma once

#include "apid/model/v1_move.h"

extern const struct move v1_mqtt_moves[], v1_kafka_moves[];
extern const struct field v1_mqtt_fields[], v1_kafka_fields[];

bool v1_finish_mqtt(struct arena *arena, struct value others, struct value *sections, struct error *err);
bool v1_finish_kafka(struct arena *arena, struct value others, struct value *sections, struct error *err);
