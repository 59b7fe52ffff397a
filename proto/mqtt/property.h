/* property: MQTT 5 properties. They stay as they are on the wire, less their length, and are read in place.
 */
#pragma once

#include "common/buffer.h"
#include "proto/mqtt/codes.h"

enum property_id {
    PROPERTY_PAYLOAD_FORMAT = 0x01,
    PROPERTY_MESSAGE_EXPIRY = 0x02,
    PROPERTY_CONTENT_TYPE = 0x03,
    PROPERTY_RESPONSE_TOPIC = 0x08,
    PROPERTY_CORRELATION_DATA = 0x09,
    PROPERTY_SUBSCRIPTION_ID = 0x0b,
    PROPERTY_SESSION_EXPIRY = 0x11,
    PROPERTY_ASSIGNED_CLIENT_ID = 0x12,
    PROPERTY_SERVER_KEEP_ALIVE = 0x13,
    PROPERTY_AUTHENTICATION_METHOD = 0x15,
    PROPERTY_AUTHENTICATION_DATA = 0x16,
    PROPERTY_REQUEST_PROBLEM = 0x17,
    PROPERTY_WILL_DELAY = 0x18,
    PROPERTY_REQUEST_RESPONSE = 0x19,
    PROPERTY_RESPONSE_INFORMATION = 0x1a,
    PROPERTY_SERVER_REFERENCE = 0x1c,
    PROPERTY_REASON_STRING = 0x1f,
    PROPERTY_RECEIVE_MAXIMUM = 0x21,
    PROPERTY_ALIAS_MAXIMUM = 0x22,
    PROPERTY_ALIAS = 0x23,
    PROPERTY_MAXIMUM_QOS = 0x24,
    PROPERTY_RETAIN_AVAILABLE = 0x25,
    PROPERTY_USER = 0x26,
    PROPERTY_MAXIMUM_PACKET_SIZE = 0x27,
    PROPERTY_WILDCARDS_AVAILABLE = 0x28,
    PROPERTY_SUBSCRIPTION_IDS_AVAILABLE = 0x29,
    PROPERTY_SHARED_AVAILABLE = 0x2a,
    PROPERTY_IDS,
};

/* The numbers come first. */
enum property_form { FORM_FLAG, FORM_16, FORM_32, FORM_VARINT, FORM_TEXT, FORM_BINARY, FORM_PAIR };

struct property_kind {
    const char *name; /* NULL for an id that is not assigned */
    enum property_form form;
    unsigned places; /* a bit for each enum mqtt_type that may hold it */
    bool never_zero;
};

extern const struct property_kind property_kinds[PROPERTY_IDS];

struct property {
    enum property_id id;
    uint32_t number;
    struct bytes key, text; /* only a user property has a key */
    struct bytes whole;     /* its encoding */
};

/* Takes one from the front of *rest. False at the end, and at damage, which leaves *rest not empty. */
MUST_USE bool property_next(struct bytes *rest, struct property *out);
MUST_USE bool property_find(struct bytes wire, enum property_id id, struct property *out);
uint32_t property_number(struct bytes wire, enum property_id id, uint32_t otherwise);

/* MQTT_OK, or what the standard calls the fault. */
enum mqtt_reason property_check_all(struct bytes wire, enum mqtt_type place);

void property_add(struct buffer *wire, const struct property *property);
void property_add_number(struct buffer *wire, enum property_id id, uint32_t number);
void property_add_text(struct buffer *wire, enum property_id id, struct bytes text);
void property_add_all_but(struct buffer *wire, struct bytes from, enum property_id left_out);
