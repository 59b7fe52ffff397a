#include "mqttd/client/subscribe.h"

#include "mqttd/access/access.h"
#include "mqttd/client/reply.h"
#include "mqttd/events/report.h"
#include "mqttd/routing/router.h"
#include "mqttd/routing/subscription.h"
#include "mqttd/session/queue.h"

/* What ends the connection, rather than failing one filter. */
static enum mqtt_reason check_filters(const struct client *client, const struct mqtt_packet *packet)
{
    struct bytes items = packet->list.items;
    for (struct mqtt_filter filter; mqtt_next_filter(&items, packet->type, &filter);) {
        if (client->version < MQTT_V5 && !subscription_is_valid(filter.text))
            return MQTT_BAD_FILTER;
        if (filter.options & OPTION_NO_LOCAL && subscription_is_shared(filter.text))
            return MQTT_PROTOCOL_ERROR;
    }
    return client->session->saved && journal_is_behind() ? TRY_LATER : MQTT_OK;
}

static void answer(struct client *client, enum mqtt_type type, uint16_t id, const struct buffer *reasons)
{
    reply_packet(client, &(struct mqtt_packet){type, .list = {.id = id, .items = buffer_bytes(reasons)}},
                 client->session->saved);
}

static enum mqtt_reason judge(const struct client *client, struct mqtt_filter filter)
{
    if (!subscription_is_valid(filter.text))
        return MQTT_BAD_FILTER;
    bool allowed =
        access_may_subscribe(client->session, subscription_topics(filter.text), filter.options & OPTION_QOS);
    REPORT(EVENT_AUTHORIZED, report_authorization(client, MQTT_SUBSCRIBE, filter.text, allowed));
    if (!allowed)
        return MQTT_NOT_AUTHORIZED;
    return queue_is_full(client->session) ? MQTT_QUOTA_EXCEEDED : filter.options & OPTION_QOS;
}

void subscribe(struct session *session, struct mqtt_filter filter, struct bytes properties)
{
    const struct client *client = session->client;
    uint32_t identifier = property_number(properties, PROPERTY_SUBSCRIPTION_ID, 0);
    bool shared = subscription_is_shared(filter.text);
    if (client && client->bridge && !shared)
        filter.options |= OPTION_NO_LOCAL | OPTION_RETAIN_AS_PUBLISHED;
    bool is_new = subscription_put(session, filter, identifier);
    report_subscription(EVENT_SUBSCRIBED, session, filter, properties);
    if (shared || filter.options & OPTION_NO_RETAINED || (filter.options & OPTION_RETAINED_IF_NEW && !is_new))
        return;
    /* One packet can ask for every retained message many times over. */
    if (session->saved ? journal_is_swamped() : queue_is_full(session))
        log_limited(LEVEL_WARN, "sent no retained messages for \"%.*s\" to \"%.*s\", whose queue is full",
                    SHOW(filter.text), SHOW(session->id));
    else
        router_replay(session, filter.text, filter.options & OPTION_QOS, identifier,
                      client ? replies_ticket(client) : 0);
}

/* The answer is queued first, so that retained messages follow it. It still waits for the same commit. */
enum mqtt_reason handle_subscribe(struct visit *visit, struct mqtt_packet *packet)
{
    struct client *client = visit->client;
    enum mqtt_reason fault = check_filters(client, packet);
    if (fault)
        return fault;

    SCOPED(buffer) reasons = {0};
    struct mqtt_filter filter;
    for (struct bytes items = packet->list.items; mqtt_next_filter(&items, MQTT_SUBSCRIBE, &filter);)
        buffer_add_char(&reasons, (char)judge(client, filter));
    answer(client, MQTT_SUBACK, packet->list.id, &reasons);

    struct bytes items = packet->list.items;
    for (size_t i = 0; i < reasons.len && mqtt_next_filter(&items, MQTT_SUBSCRIBE, &filter); i++)
        if ((uint8_t)reasons.data[i] < MQTT_FAILED)
            subscribe(client->session, filter, packet->list.properties);
    return MQTT_OK;
}

enum mqtt_reason unsubscribe(struct session *session, struct bytes filter, struct bytes properties)
{
    if (!subscription_is_valid(filter))
        return MQTT_BAD_FILTER;
    const struct subscription *old = MAP_GET(&session->subscriptions, filter, subscription, filter);
    if (old)
        report_subscription(EVENT_UNSUBSCRIBED, session, (struct mqtt_filter){filter, old->interest.options},
                            properties);
    return subscription_remove(session, filter) ? MQTT_OK : MQTT_NO_SUBSCRIPTION;
}

enum mqtt_reason handle_unsubscribe(struct visit *visit, struct mqtt_packet *packet)
{
    struct client *client = visit->client;
    enum mqtt_reason fault = check_filters(client, packet);
    if (fault)
        return fault;

    SCOPED(buffer) reasons = {0};
    struct mqtt_filter filter;
    for (struct bytes items = packet->list.items; mqtt_next_filter(&items, MQTT_UNSUBSCRIBE, &filter);)
        buffer_add_char(&reasons, (char)unsubscribe(client->session, filter.text, packet->list.properties));
    answer(client, MQTT_UNSUBACK, packet->list.id, &reasons);
    return MQTT_OK;
}
