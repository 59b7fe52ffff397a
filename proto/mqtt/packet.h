/* packet: the MQTT 3.1, 3.1.1 and 5 codec, for both ends of a connection. It keeps no state.
 * A decoded packet borrows from its input. Before MQTT 5, properties are empty when read and not written. */
#pragma once

#include "proto/mqtt/property.h"

struct mqtt_publish {
    uint8_t qos;
    bool retain, dup;
    uint16_t id;
    struct bytes topic; /* empty if an alias stands for it */
    struct bytes properties, payload;
};

struct mqtt_connect {
    enum mqtt_version version; /* 0 if the packet is not MQTT at all */
    bool bridge;               /* Mosquitto's mark, the top bit of the version */
    bool clean_start;
    uint16_t keep_alive;
    struct bytes properties, client_id;
    struct bytes username, password; /* .data is NULL if absent */
    struct mqtt_publish will;        /* .topic.data is NULL if there is none */
};

/* CONNACK, PUBACK, PUBREC, PUBREL, PUBCOMP, DISCONNECT and AUTH. */
struct mqtt_answer {
    uint16_t id;          /* of the four that answer a publish */
    bool session_present; /* of CONNACK */
    enum mqtt_reason reason;
    struct bytes properties;
};

/* SUBSCRIBE and UNSUBSCRIBE, whose items are filters; SUBACK and UNSUBACK, with a reason byte for each. */
struct mqtt_list {
    uint16_t id;
    struct bytes properties, items;
};

enum mqtt_option {
    OPTION_QOS = 0x03,
    OPTION_NO_LOCAL = 0x04,
    OPTION_RETAIN_AS_PUBLISHED = 0x08,
    OPTION_RETAINED_IF_NEW = 0x10,
    OPTION_NO_RETAINED = 0x20,
};

/* It is UTF-8, but whether it is a valid filter is the caller's to check. */
struct mqtt_filter {
    struct bytes text;
    uint8_t options; /* in SUBSCRIBE */
};

struct mqtt_packet {
    enum mqtt_type type;
    union {
        struct mqtt_connect connect;
        struct mqtt_publish publish;
        struct mqtt_answer answer;
        struct mqtt_list list;
    };
};

/* Sets *size to that of the packet which starts `input`, or to 0 until its header is all there.
 * False if the header is malformed. */
MUST_USE bool mqtt_measure(struct bytes input, size_t *size);

/* Reads one whole packet. Returns MQTT_OK, or what the standard calls the fault. A CONNECT is read by its own
 * version, which is set even then. */
enum mqtt_reason mqtt_decode(struct bytes packet, enum mqtt_version version, struct mqtt_packet *out);
/* Takes one from the front of a decoded list's items. */
MUST_USE bool mqtt_next_filter(struct bytes *items, enum mqtt_type type, struct mqtt_filter *out);

/* These append. */
void mqtt_encode(struct buffer *out, enum mqtt_version version, const struct mqtt_packet *packet);
void mqtt_encode_ack(struct buffer *out, enum mqtt_version version, enum mqtt_type type, uint16_t id,
                     enum mqtt_reason reason);
/* All but the payload, which the caller sends next. */
void mqtt_encode_publish_head(struct buffer *out, enum mqtt_version version,
                              const struct mqtt_publish *publish);
size_t mqtt_publish_size(enum mqtt_version version, const struct mqtt_publish *publish);
