#include "proto/event.h"

#define CLIENT "clientid username peername "
#define SOCKET CLIENT "sockname proto_name proto_ver "
#define MESSAGE CLIENT "peerhost id payload topic qos flags pub_props publish_received_at "
#define DELIVERY MESSAGE "from_clientid from_username"
#define ALARM "name message details activated_at"

const struct event_type event_types[EVENT_KINDS] = {
    [EVENT_CONNECTED] = {"client.connected", "$events/client_connected", "$events/client/connected",
                         "A client has been admitted.",
                         SOCKET "keepalive clean_start expiry_interval conn_props mountpoint receive_maximum "
                                "is_bridge connected_at client_attrs"},
    [EVENT_DISCONNECTED] = {"client.disconnected", "$events/client_disconnected",
                            "$events/client/disconnected", "An admitted client's connection has ended.",
                            SOCKET "reason disconn_props connected_at disconnected_at client_attrs"},
    [EVENT_CONNACK] = {"client.connack", "$events/client_connack", "$events/client/connack",
                       "A CONNECT has been answered, with yes or no.",
                       SOCKET "keepalive clean_start expiry_interval conn_props reason_code"},
    [EVENT_AUTHENTICATED] = {"client.check_authn_complete", "$events/client_check_authn_complete",
                             "$events/auth/check_authn_complete", "A client's credentials have been judged.",
                             CLIENT "reason_code is_anonymous is_superuser client_attrs"},
    [EVENT_AUTHORIZED] = {"client.check_authz_complete", "$events/client_check_authz_complete",
                          "$events/auth/check_authz_complete",
                          "A publish or a subscription has been allowed or denied.",
                          CLIENT "peerhost topic action result authz_source client_attrs"},
    [EVENT_SUBSCRIBED] = {"session.subscribed", "$events/session_subscribed", "$events/session/subscribed",
                          "A session has subscribed.", CLIENT "peerhost topic qos sub_props client_attrs"},
    [EVENT_UNSUBSCRIBED] = {"session.unsubscribed", "$events/session_unsubscribed",
                            "$events/session/unsubscribed", "A session has unsubscribed.",
                            CLIENT "peerhost topic qos unsub_props client_attrs"},
    [EVENT_DELIVERED] = {"message.delivered", "$events/message_delivered", "$events/message/delivered",
                         "A message has been sent to a subscriber.", DELIVERY},
    [EVENT_ACKED] = {"message.acked", "$events/message_acked", "$events/message/acked",
                     "A subscriber has acknowledged a message.", DELIVERY " puback_props"},
    [EVENT_MESSAGE_DROPPED] = {"message.dropped", "$events/message_dropped", "$events/message/dropped",
                               "A publish has gone to no subscriber.", MESSAGE "reason"},
    [EVENT_DELIVERY_DROPPED] = {"delivery.dropped", "$events/delivery_dropped",
                                "$events/message/delivery_dropped",
                                "A message has been left out for one subscriber.", DELIVERY " reason"},
    [EVENT_ALARM_ACTIVATED] = {"alarm.activated", "$events/sys/alarm_activated", NULL, "An alarm has risen.",
                               ALARM},
    [EVENT_ALARM_DEACTIVATED] = {"alarm.deactivated", "$events/sys/alarm_deactivated", NULL,
                                 "An alarm has cleared.", ALARM " deactivated_at"},
};

struct bytes event_alias(struct bytes topic)
{
    for (const struct event_type *type = event_types; type < event_types + EVENT_KINDS; type++)
        if (bytes_is(topic, type->topic))
            return bytes_of(type->alias);
    return (struct bytes){0};
}
