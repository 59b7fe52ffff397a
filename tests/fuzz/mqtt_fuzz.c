#include "proto/properties.h"
#include "tests/fuzz/mqtt_round_trip.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = {(const char *)data, size};
    for (enum mqtt_version version = MQTT_V31; version <= MQTT_V5; version++)
        if (!mqtt_round_trips(input, version))
            abort();

    SCOPED(arena) arena = {0};
    properties_to_value(&arena, input);
    return 0;
}
