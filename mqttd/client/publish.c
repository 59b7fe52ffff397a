#include "mqttd/client/publish.h"

#include "common/clock.h"
#include "mqttd/access/access.h"
#include "mqttd/access/quota.h"
#include "mqttd/client/alias.h"
#include "mqttd/client/reply.h"
#include "mqttd/client/stall.h"
#include "mqttd/config.h"
#include "mqttd/events/report.h"
#include "mqttd/figures.h"
#include "mqttd/session/receipt.h"

struct message message_of_publish(const struct mqtt_publish *publish)
{
    return (struct message){
        .flags = publish->qos | (publish->retain ? MESSAGE_RETAIN : 0U) | (publish->dup ? MESSAGE_DUP : 0U),
        .topic = publish->topic,
        .payload = publish->payload,
        .properties = publish->properties,
    };
}

static void answer(struct client *client, const struct mqtt_publish *publish, enum mqtt_reason reason,
                   bool durable)
{
    if (publish->qos)
        reply_ack(client, publish->qos == 1 ? MQTT_PUBACK : MQTT_PUBREC, publish->id, reason, durable);
}

static enum mqtt_reason route(struct visit *visit, const struct mqtt_publish *publish, enum routing *routing)
{
    struct client *client = visit->client;
    struct session *session = client->session;
    if (!visit->time) {
        visit->time = clock_wall();
        visit->origin = client_origin(client, &visit->peer);
    }
    struct publication publication = {.parcel.message = message_of_publish(publish),
                                      .tenant = session->tenant,
                                      .sender = session,
                                      .durable = publish->qos == 2 && session->saved};
    publication.parcel.message.time = visit->time;
    publication.parcel.message.origin = visit->origin;

    *routing = router_publish(&publication);
    if (*routing == ROUTING_REFUSED) {
        /* Before MQTT 5, any answer would mean yes. */
        if (publish->qos && client->version < MQTT_V5)
            return MQTT_QUOTA_EXCEEDED;
        answer(client, publish, MQTT_QUOTA_EXCEEDED, false);
    } else if (*routing == ROUTED || *routing == ROUTED_TO_NOBODY) {
        client->received++;
        figures_count_received(publish->payload.len);
        REPORT(EVENT_AUTHORIZED, report_authorization(client, MQTT_PUBLISH, publish->topic, true));
        if (publish->qos == 2)
            receipt_add(session, publish->id);
        answer(client, publish, *routing == ROUTED ? MQTT_OK : MQTT_NO_SUBSCRIBERS, publication.durable);
    }
    return MQTT_OK;
}

enum mqtt_reason publish_accept(struct visit *visit, const struct mqtt_publish *publish,
                                enum routing *routing)
{
    struct client *client = visit->client;
    struct session *session = client->session;
    *routing = ROUTED_TO_NOBODY;
    if (publish->qos == 2 && receipt_exists(session, publish->id)) {
        REPORT(EVENT_MESSAGE_DROPPED, report_lost_publish(client, publish, "packet_identifier_inuse"));
        answer(client, publish, MQTT_OK, session->saved);
        return MQTT_OK;
    }
    if (publish->qos && client->version == MQTT_V5 && receipt_count(session) >= RECEIVE_MAXIMUM) {
        REPORT(EVENT_MESSAGE_DROPPED, report_lost_publish(client, publish, "receive_maximum_exceeded"));
        return MQTT_RECEIVE_MAXIMUM_EXCEEDED;
    }
    if (!access_may_publish(session, publish)) {
        log_limited(LEVEL_WARN, "client \"%.*s\" may not publish to \"%.*s\"", SHOW(session->id),
                    SHOW(publish->topic));
        REPORT(EVENT_AUTHORIZED, report_authorization(client, MQTT_PUBLISH, publish->topic, false));
        answer(client, publish, MQTT_NOT_AUTHORIZED, false);
        return MQTT_OK;
    }
    return route(visit, publish, routing);
}

enum mqtt_reason handle_publish(struct visit *visit, struct mqtt_packet *packet)
{
    struct client *client = visit->client;
    struct mqtt_publish *publish = &packet->publish;
    if (client->session->identity && !quota_admits_publish(client->session->identity))
        return TRY_LATER;
    if (publish->properties.len) {
        bool has_identifier = property_number(publish->properties, PROPERTY_SUBSCRIPTION_ID, 0);
        enum mqtt_reason fault = has_identifier ? MQTT_PROTOCOL_ERROR : alias_resolve(client, publish);
        if (fault)
            return fault;
    }
    if (publish->qos && stall_is_holding(client))
        return stall_hold(client, publish);

    enum routing routing;
    enum mqtt_reason fault = publish_accept(visit, publish, &routing);
    return routing == ROUTING_BUSY   ? TRY_LATER
           : routing == ROUTING_FULL ? stall_hold(client, publish)
                                     : fault;
}

/* After PUBCOMP the client may use the id again, so by then a crash must not bring the receipt back. */
enum mqtt_reason handle_release(struct visit *visit, struct mqtt_packet *packet)
{
    struct session *session = visit->client->session;
    bool found = receipt_remove(session, packet->answer.id);
    reply_ack(visit->client, MQTT_PUBCOMP, packet->answer.id, found ? MQTT_OK : MQTT_ID_NOT_FOUND,
              session->saved);
    return MQTT_OK;
}
