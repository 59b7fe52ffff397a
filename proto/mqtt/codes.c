#include "proto/mqtt/codes.h"

#include "common/base.h"

static const char *const reason_texts[] = {
    [MQTT_OK] = "success",
    [MQTT_GRANTED_QOS_1] = "granted QoS 1",
    [MQTT_GRANTED_QOS_2] = "granted QoS 2",
    [MQTT_DISCONNECT_WITH_WILL] = "disconnect with will message",
    [MQTT_NO_SUBSCRIBERS] = "no matching subscribers",
    [MQTT_NO_SUBSCRIPTION] = "no subscription existed",
    [MQTT_CONTINUE_AUTHENTICATION] = "continue authentication",
    [MQTT_REAUTHENTICATE] = "re-authenticate",
    [MQTT_FAILED] = "unspecified error",
    [MQTT_MALFORMED] = "malformed packet",
    [MQTT_PROTOCOL_ERROR] = "protocol error",
    [MQTT_IMPLEMENTATION_ERROR] = "implementation specific error",
    [MQTT_BAD_VERSION] = "unsupported protocol version",
    [MQTT_BAD_CLIENT_ID] = "client identifier not valid",
    [MQTT_BAD_CREDENTIALS] = "bad user name or password",
    [MQTT_NOT_AUTHORIZED] = "not authorized",
    [MQTT_SERVER_UNAVAILABLE] = "server unavailable",
    [MQTT_SERVER_BUSY] = "server busy",
    [MQTT_BANNED] = "banned",
    [MQTT_SHUTTING_DOWN] = "server shutting down",
    [MQTT_BAD_AUTHENTICATION_METHOD] = "bad authentication method",
    [MQTT_KEEP_ALIVE_TIMEOUT] = "keep alive timeout",
    [MQTT_TAKEN_OVER] = "session taken over",
    [MQTT_BAD_FILTER] = "topic filter invalid",
    [MQTT_BAD_TOPIC] = "topic name invalid",
    [MQTT_ID_IN_USE] = "packet identifier in use",
    [MQTT_ID_NOT_FOUND] = "packet identifier not found",
    [MQTT_RECEIVE_MAXIMUM_EXCEEDED] = "receive maximum exceeded",
    [MQTT_BAD_ALIAS] = "topic alias invalid",
    [MQTT_TOO_LARGE] = "packet too large",
    [MQTT_MESSAGE_RATE_TOO_HIGH] = "message rate too high",
    [MQTT_QUOTA_EXCEEDED] = "quota exceeded",
    [MQTT_ADMINISTRATIVE_ACTION] = "administrative action",
    [MQTT_BAD_PAYLOAD_FORMAT] = "payload format invalid",
    [MQTT_NO_RETAIN] = "retain not supported",
    [MQTT_BAD_QOS] = "QoS not supported",
    [MQTT_USE_ANOTHER_SERVER] = "use another server",
    [MQTT_SERVER_MOVED] = "server moved",
    [MQTT_NO_SHARED_SUBSCRIPTIONS] = "shared subscriptions not supported",
    [MQTT_CONNECTION_RATE_EXCEEDED] = "connection rate exceeded",
    [MQTT_MAXIMUM_CONNECT_TIME] = "maximum connect time",
    [MQTT_NO_SUBSCRIPTION_IDENTIFIERS] = "subscription identifiers not supported",
    [MQTT_NO_WILDCARDS] = "wildcard subscriptions not supported",
};

const char *mqtt_reason_text(enum mqtt_reason reason)
{
    return reason < ARRAY_LEN(reason_texts) && reason_texts[reason] ? reason_texts[reason] : "unknown reason";
}
