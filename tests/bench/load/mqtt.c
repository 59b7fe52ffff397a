#include "mqtt.h"

#include "base.h"

#include <string.h>

enum { MAX_HEADER = 5, KEEP_ALIVE_SECONDS = 600 /* longer than any run, so no client pings */ };

static uint16_t get_16(const uint8_t *data)
{
    return (uint16_t)(data[0] << 8 | data[1]);
}

static void read_body(const uint8_t *body, size_t size, struct mqtt_packet *packet)
{
    if (size < 2)
        fail("the broker sent a packet of type %u with %zu bytes", packet->type, size);
    if (packet->type != MQTT_PUBLISH) {
        packet->id = get_16(body);
        packet->code = body[size - 1];
        return;
    }
    size_t payload_at = 2U + get_16(body) + (packet->qos ? 2 : 0);
    if (payload_at > size)
        fail("the broker sent a PUBLISH that is shorter than its topic");
    packet->id = get_16(body + payload_at - 2);
    packet->payload = (const char *)body + payload_at;
    packet->payload_size = size - payload_at;
}

size_t mqtt_read(const char *data, size_t size, struct mqtt_packet *packet)
{
    const uint8_t *bytes = (const uint8_t *)data;
    size_t header = 1;
    size_t length = 0;
    do {
        if (header >= size)
            return 0;
        if (header == MAX_HEADER)
            fail("the broker sent a malformed packet length");
        length |= (size_t)(bytes[header] & 0x7f) << (7 * (header - 1));
    } while (bytes[header++] & 0x80);
    if (header + length > size)
        return 0;

    *packet = (struct mqtt_packet){.type = bytes[0] >> 4, .qos = bytes[0] >> 1 & 3};
    read_body(bytes + header, length, packet);
    return header + length;
}

static char *put_header(char *out, enum mqtt_type type, unsigned flags, size_t length)
{
    if (length > MQTT_MAX_PACKET - MAX_HEADER)
        fail("a topic is too long");
    *out++ = (char)(type << 4 | flags);
    for (; length > 0x7f; length >>= 7)
        *out++ = (char)(length | 0x80);
    *out++ = (char)length;
    return out;
}

static char *put_16(char *out, size_t value)
{
    out[0] = (char)(value >> 8);
    out[1] = (char)value;
    return out + 2;
}

static char *put_text(char *out, const char *text)
{
    return mempcpy(put_16(out, strlen(text)), text, strlen(text));
}

size_t mqtt_write_connect(char *out, const char *client_id)
{
    char *end = put_text(put_header(out, MQTT_CONNECT, 0, 12 + strlen(client_id)), "MQTT");
    *end++ = 4; /* the version: 3.1.1 */
    *end++ = 2; /* a clean session */
    return (size_t)(put_text(put_16(end, KEEP_ALIVE_SECONDS), client_id) - out);
}

size_t mqtt_write_subscribe(char *out, const char *filter, uint8_t qos)
{
    char *end = put_text(put_16(put_header(out, MQTT_SUBSCRIBE, 2, 5 + strlen(filter)), 1), filter);
    *end++ = (char)qos;
    return (size_t)(end - out);
}

size_t mqtt_write_puback(char *out, uint16_t id)
{
    return (size_t)(put_16(put_header(out, MQTT_PUBACK, 0, 2), id) - out);
}

size_t mqtt_write_publish(char *out, const char *topic, uint8_t qos, size_t payload_size)
{
    size_t after_topic = (qos ? 2 : 0) + payload_size;
    char *end = put_text(put_header(out, MQTT_PUBLISH, qos * 2U, 2 + strlen(topic) + after_topic), topic);
    return (size_t)(end - out) + after_topic;
}

void mqtt_set_publish_id(char *payload, uint16_t id)
{
    put_16(payload - 2, id);
}
