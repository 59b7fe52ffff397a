#include "proto/message.h"

#include <endian.h>
#include <sodium.h>

struct id_text id_text(struct id id)
{
    struct id_text out;
    uint64_t big_endian[] = {htobe64(id.high), htobe64(id.low)};
    sodium_bin2hex(out.text, sizeof(out.text), (const uint8_t *)big_endian, sizeof(big_endian));
    return out;
}

struct value message_variable(const struct scope *scope, struct bytes name)
{
    const struct message *message = scope->context;
    const struct origin *origin = &message->origin;
    const struct member variables[] = {
        {BYTES("payload"), value_string(message->payload)},
        {BYTES("topic"), value_string(message->topic)},
        {BYTES("qos"), value_uint(message->flags & MESSAGE_QOS)},
        {BYTES("retain"), value_bool(message->flags & MESSAGE_RETAIN)},
        {BYTES("clientid"), value_string(origin->clientid)},
        {BYTES("client_id"), value_string(origin->clientid)},
        {BYTES("username"), origin->username.data ? value_string(origin->username) : UNDEFINED},
        {BYTES("timestamp"), value_int(message->time)},
    };
    return value_find(value_object(variables, ARRAY_LEN(variables)), name);
}

struct bytes origin_host(const struct origin *origin)
{
    struct bytes peer = origin->peer;
    const char *colon = peer.len ? memrchr(peer.data, ':', peer.len) : NULL;
    if (!colon)
        return peer.len ? peer : (struct bytes){0};
    size_t bracket = peer.data[0] == '[';
    return bytes_skip(bytes_head(peer, (size_t)(colon - peer.data) - bracket), bracket);
}
