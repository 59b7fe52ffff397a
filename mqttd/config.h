/* config: the settings that mqttd was started with, and the limits that are not settings. */
#pragma once

#include "common/settings.h"

extern const struct settings *config;

enum {
    MAX_PACKET_SIZE = 16 * MIB,
    MAX_CONNECT_SIZE = 512 * KIB, /* room for each of its five strings at full length */
    RECEIVE_MAXIMUM = 8192,
};
