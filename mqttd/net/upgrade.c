#include "mqttd/net/upgrade.h"

#include <openssl/sha.h>

#include "common/encode.h"

enum { KEY_SIZE = 16 };

struct upgrade {
    struct bytes method, path, key, version;
    bool to_websocket, offers_protocols;
    struct bytes protocol; /* the first that is offered and known */
};

static void read_list_item(struct upgrade *upgrade, struct bytes header, struct bytes item)
{
    if (bytes_is_nocase(header, "Upgrade")) {
        upgrade->to_websocket |= bytes_is_nocase(item, "websocket");
    } else if (bytes_is_nocase(header, "Sec-WebSocket-Key")) {
        upgrade->key = item;
    } else if (bytes_is_nocase(header, "Sec-WebSocket-Version")) {
        upgrade->version = item;
    } else if (bytes_is_nocase(header, "Sec-WebSocket-Protocol")) {
        upgrade->offers_protocols = true;
        if (!upgrade->protocol.len && (bytes_is(item, "mqtt") || bytes_is(item, "mqttv3.1")))
            upgrade->protocol = item;
    }
}

static struct upgrade read_request(struct bytes request)
{
    struct bytes line = bytes_cut(&request, '\n');
    struct upgrade upgrade = {.method = bytes_cut(&line, ' ')};
    struct bytes target = bytes_cut(&line, ' ');
    upgrade.path = bytes_cut(&target, '?');
    while (request.len) {
        line = bytes_cut(&request, '\n');
        struct bytes header = bytes_cut(&line, ':');
        while (line.len)
            read_list_item(&upgrade, header, bytes_trim(bytes_cut(&line, ',')));
    }
    return upgrade;
}

static const char *refuse(struct buffer *answer, const char *status, const char *why)
{
    buffer_printf(answer,
                  "HTTP/1.1 %s\r\nUpgrade: websocket\r\nSec-WebSocket-Version: 13\r\n"
                  "Connection: Upgrade, close\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n\r\n%s\n",
                  status, strlen(why) + 1, why);
    return why;
}

static void agree(struct buffer *answer, const struct upgrade *upgrade)
{
    SCOPED(buffer) challenge = {0};
    buffer_printf(&challenge, "%.*s258EAFA5-E914-47DA-95CA-C5AB0DC85B11", SHOW(upgrade->key));
    uint8_t digest[SHA_DIGEST_LENGTH];
    SHA1((const uint8_t *)challenge.data, challenge.len, digest);

    buffer_add(answer, BYTES("HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\n"
                             "Connection: Upgrade\r\nSec-WebSocket-Accept: "));
    encode_base64(answer, (struct bytes){(const char *)digest, sizeof(digest)});
    if (upgrade->protocol.len)
        buffer_printf(answer, "\r\nSec-WebSocket-Protocol: %.*s", SHOW(upgrade->protocol));
    buffer_add(answer, BYTES("\r\n\r\n"));
}

const char *upgrade_answer(struct bytes request, const char *path, struct buffer *answer)
{
    struct upgrade upgrade = read_request(request);
    SCOPED(buffer) key = {0};
    if (path && !bytes_is(upgrade.path, path))
        return refuse(answer, "404 Not Found", "MQTT is not served at this path");
    if (!bytes_is(upgrade.method, "GET") || !upgrade.to_websocket || !bytes_is(upgrade.version, "13"))
        return refuse(answer, "426 Upgrade Required", "this port serves only MQTT over WebSocket version 13");
    if (!decode_base64(&key, upgrade.key) || key.len != KEY_SIZE)
        return refuse(answer, "400 Bad Request", "Sec-WebSocket-Key must be 16 bytes in base64");
    if (upgrade.offers_protocols && !upgrade.protocol.len)
        return refuse(answer, "400 Bad Request", "the subprotocol must be mqtt or mqttv3.1");
    agree(answer, &upgrade);
    return NULL;
}
