/* schema: the tables of mqttd.db. */
#pragma once

#include "common/store.h"

extern const struct store_spec mqttd_schema;
