#include "proto/mqtt/property.h"

#include "common/topic.h"
#include "proto/mqtt/wire.h"

#define IN(type) (1U << MQTT_##type)
#define MESSAGE (IN(PUBLISH) | IN(WILL))
#define OPENING (IN(CONNECT) | IN(CONNACK))
#define ANSWERS                                                                                     \
    (IN(CONNACK) | IN(PUBACK) | IN(PUBREC) | IN(PUBREL) | IN(PUBCOMP) | IN(SUBACK) | IN(UNSUBACK) | \
     IN(DISCONNECT) | IN(AUTH))

const struct property_kind property_kinds[PROPERTY_IDS] = {
    [PROPERTY_PAYLOAD_FORMAT] = {"Payload-Format-Indicator", FORM_FLAG, MESSAGE},
    [PROPERTY_MESSAGE_EXPIRY] = {"Message-Expiry-Interval", FORM_32, MESSAGE},
    [PROPERTY_CONTENT_TYPE] = {"Content-Type", FORM_TEXT, MESSAGE},
    [PROPERTY_RESPONSE_TOPIC] = {"Response-Topic", FORM_TEXT, MESSAGE},
    [PROPERTY_CORRELATION_DATA] = {"Correlation-Data", FORM_BINARY, MESSAGE},
    [PROPERTY_SUBSCRIPTION_ID] = {"Subscription-Identifier", FORM_VARINT, IN(PUBLISH) | IN(SUBSCRIBE), true},
    [PROPERTY_SESSION_EXPIRY] = {"Session-Expiry-Interval", FORM_32, OPENING | IN(DISCONNECT)},
    [PROPERTY_ASSIGNED_CLIENT_ID] = {"Assigned-Client-Identifier", FORM_TEXT, IN(CONNACK)},
    [PROPERTY_SERVER_KEEP_ALIVE] = {"Server-Keep-Alive", FORM_16, IN(CONNACK)},
    [PROPERTY_AUTHENTICATION_METHOD] = {"Authentication-Method", FORM_TEXT, OPENING | IN(AUTH)},
    [PROPERTY_AUTHENTICATION_DATA] = {"Authentication-Data", FORM_BINARY, OPENING | IN(AUTH)},
    [PROPERTY_REQUEST_PROBLEM] = {"Request-Problem-Information", FORM_FLAG, IN(CONNECT)},
    [PROPERTY_WILL_DELAY] = {"Will-Delay-Interval", FORM_32, IN(WILL)},
    [PROPERTY_REQUEST_RESPONSE] = {"Request-Response-Information", FORM_FLAG, IN(CONNECT)},
    [PROPERTY_RESPONSE_INFORMATION] = {"Response-Information", FORM_TEXT, IN(CONNACK)},
    [PROPERTY_SERVER_REFERENCE] = {"Server-Reference", FORM_TEXT, IN(CONNACK) | IN(DISCONNECT)},
    [PROPERTY_REASON_STRING] = {"Reason-String", FORM_TEXT, ANSWERS},
    [PROPERTY_RECEIVE_MAXIMUM] = {"Receive-Maximum", FORM_16, OPENING, true},
    [PROPERTY_ALIAS_MAXIMUM] = {"Topic-Alias-Maximum", FORM_16, OPENING},
    [PROPERTY_ALIAS] = {"Topic-Alias", FORM_16, IN(PUBLISH), true},
    [PROPERTY_MAXIMUM_QOS] = {"Maximum-QoS", FORM_FLAG, IN(CONNACK)},
    [PROPERTY_RETAIN_AVAILABLE] = {"Retain-Available", FORM_FLAG, IN(CONNACK)},
    [PROPERTY_USER] = {"User-Property", FORM_PAIR, ~0U},
    [PROPERTY_MAXIMUM_PACKET_SIZE] = {"Maximum-Packet-Size", FORM_32, OPENING, true},
    [PROPERTY_WILDCARDS_AVAILABLE] = {"Wildcard-Subscription-Available", FORM_FLAG, IN(CONNACK)},
    [PROPERTY_SUBSCRIPTION_IDS_AVAILABLE] = {"Subscription-Identifier-Available", FORM_FLAG, IN(CONNACK)},
    [PROPERTY_SHARED_AVAILABLE] = {"Shared-Subscription-Available", FORM_FLAG, IN(CONNACK)},
};

static const size_t widths[] = {[FORM_FLAG] = 1, [FORM_16] = 2, [FORM_32] = 4};

bool property_next(struct bytes *rest, struct property *out)
{
    struct wire in = {*rest};
    uint32_t id = wire_number(&in, 1);
    if (id >= PROPERTY_IDS || !property_kinds[id].name)
        return false;

    enum property_form form = property_kinds[id].form;
    *out = (struct property){.id = id};
    if (form == FORM_PAIR)
        out->key = wire_binary(&in);
    if (form >= FORM_TEXT)
        out->text = wire_binary(&in);
    else
        out->number = form == FORM_VARINT ? wire_varint(&in) : wire_number(&in, widths[form]);
    if (in.bad)
        return false;
    out->whole = bytes_head(*rest, rest->len - in.rest.len);
    *rest = in.rest;
    return true;
}

bool property_find(struct bytes wire, enum property_id id, struct property *out)
{
    while (property_next(&wire, out))
        if (out->id == id)
            return true;
    return false;
}

uint32_t property_number(struct bytes wire, enum property_id id, uint32_t otherwise)
{
    struct property found;
    return property_find(wire, id, &found) ? found.number : otherwise;
}

static enum mqtt_reason check_one(const struct property *property, enum mqtt_type place)
{
    const struct property_kind *kind = &property_kinds[property->id];
    struct error err;
    if (!(kind->places & 1U << place))
        return MQTT_MALFORMED;
    if (kind->form != FORM_BINARY && !(wire_is_text(property->key) && wire_is_text(property->text)))
        return MQTT_MALFORMED;
    if (kind->never_zero && property->number == 0)
        return property->id == PROPERTY_ALIAS ? MQTT_BAD_ALIAS : MQTT_PROTOCOL_ERROR;
    if (kind->form == FORM_FLAG && property->number > 1)
        return MQTT_PROTOCOL_ERROR;
    if (property->id == PROPERTY_RESPONSE_TOPIC && !topic_check_name(property->text, &err))
        return MQTT_PROTOCOL_ERROR;
    return MQTT_OK;
}

enum mqtt_reason property_check_all(struct bytes wire, enum mqtt_type place)
{
    uint64_t seen = 0;
    for (struct property property; property_next(&wire, &property);) {
        enum mqtt_reason fault = check_one(&property, place);
        if (fault)
            return fault;
        bool may_repeat = property.id == PROPERTY_USER ||
                          (property.id == PROPERTY_SUBSCRIPTION_ID && place == MQTT_PUBLISH);
        if (seen >> property.id & 1 && !may_repeat)
            return MQTT_PROTOCOL_ERROR;
        seen |= (uint64_t)1 << property.id;
    }
    return wire.len ? MQTT_MALFORMED : MQTT_OK;
}

void property_add(struct buffer *wire, const struct property *property)
{
    enum property_form form = property_kinds[property->id].form;
    wire_add_number(wire, property->id, 1);
    if (form == FORM_PAIR)
        wire_add_string(wire, property->key);
    if (form >= FORM_TEXT)
        wire_add_string(wire, property->text);
    else if (form == FORM_VARINT)
        wire_add_varint(wire, property->number);
    else
        wire_add_number(wire, property->number, widths[form]);
}

void property_add_number(struct buffer *wire, enum property_id id, uint32_t number)
{
    property_add(wire, &(struct property){.id = id, .number = number});
}

void property_add_text(struct buffer *wire, enum property_id id, struct bytes text)
{
    property_add(wire, &(struct property){.id = id, .text = text});
}

void property_add_all_but(struct buffer *wire, struct bytes from, enum property_id left_out)
{
    for (struct property property; property_next(&from, &property);)
        if (property.id != left_out)
            buffer_add(wire, property.whole);
}
