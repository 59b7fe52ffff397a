/* mqtt: the few MQTT 3.1.1 packets that the load needs. It shares no code with the broker that it checks. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum mqtt_type {
    MQTT_CONNECT = 1,
    MQTT_CONNACK = 2,
    MQTT_PUBLISH = 3,
    MQTT_PUBACK = 4,
    MQTT_SUBSCRIBE = 8,
    MQTT_SUBACK = 9,
};

enum { MQTT_MAX_PACKET = 256 }; /* the room that each writer below needs */

struct mqtt_packet {
    enum mqtt_type type;
    uint8_t qos;         /* PUBLISH */
    uint8_t code;        /* CONNACK, SUBACK */
    uint16_t id;         /* PUBACK, PUBLISH above QoS 0 */
    const char *payload; /* PUBLISH; lent from the input */
    size_t payload_size;
};

/* Returns the packet's size, or 0 if it is not all there yet. A malformed one fails the run. */
size_t mqtt_read(const char *data, size_t size, struct mqtt_packet *packet);

/* Each returns the size that it wrote. */
size_t mqtt_write_connect(char *out, const char *client_id);
size_t mqtt_write_subscribe(char *out, const char *filter, uint8_t qos);
size_t mqtt_write_puback(char *out, uint16_t id);

/* Leaves the payload, which ends the packet, and at QoS 1 the packet id for the caller to fill in. */
size_t mqtt_write_publish(char *out, const char *topic, uint8_t qos, size_t payload_size);
void mqtt_set_publish_id(char *payload, uint16_t id);
