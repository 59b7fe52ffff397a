/* What must hold of the MQTT codec for any input. The fuzzer and the unit tests both check it. */
#pragma once

#include "proto/mqtt/packet.h"

/* False if the input starts with a packet that decodes, but whose encoding does not decode to the same. */
static inline bool mqtt_round_trips(struct bytes input, enum mqtt_version version)
{
    size_t size = 0;
    struct mqtt_packet first, second;
    if (!mqtt_measure(input, &size) || size == 0 || size > input.len ||
        mqtt_decode(bytes_head(input, size), version, &first) != MQTT_OK)
        return true;

    SCOPED(buffer) once = {0};
    SCOPED(buffer) twice = {0};
    mqtt_encode(&once, version, &first);
    if (!mqtt_measure(buffer_bytes(&once), &size) || size != once.len ||
        mqtt_decode(buffer_bytes(&once), version, &second) != MQTT_OK)
        return false;
    mqtt_encode(&twice, version, &second);
    return bytes_equal(buffer_bytes(&once), buffer_bytes(&twice));
}
