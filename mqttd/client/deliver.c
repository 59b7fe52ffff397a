#include "mqttd/client/deliver.h"

#include "common/clock.h"
#include "mqttd/client/alias.h"
#include "mqttd/events/report.h"
#include "mqttd/figures.h"

enum { MOST_FOR_AN_ALIAS = 5 }; /* the property, and a byte more for each of two lengths */

static void add_carried(struct buffer *properties, const struct parcel *parcel)
{
    if (!parcel->expires) {
        buffer_add(properties, parcel->message.properties);
        return;
    }
    int64_t seconds_left = (MAX(parcel->expires - clock_steady(), 0) + 999) / 1000;
    property_add_number(properties, PROPERTY_MESSAGE_EXPIRY, (uint32_t)MIN(seconds_left, UINT32_MAX));
    property_add_all_but(properties, parcel->message.properties, PROPERTY_MESSAGE_EXPIRY);
}

static bool fit_to_client(struct client *client, const struct parcel *parcel, struct mqtt_publish *publish)
{
    static struct buffer properties;
    buffer_clear(&properties);
    add_carried(&properties, parcel);
    buffer_add(&properties, publish->properties);
    publish->properties = buffer_bytes(&properties);

    size_t size = mqtt_publish_size(MQTT_V5, publish);
    bool known = false, may_alias = client->aliases && size + MOST_FOR_AN_ALIAS <= client->max_packet;
    uint16_t alias = may_alias ? alias_choose(client->aliases, publish->topic, &known) : 0;
    if (alias) {
        property_add_number(&properties, PROPERTY_ALIAS, alias);
        publish->properties = buffer_bytes(&properties);
        publish->topic.len = known ? 0 : publish->topic.len;
    }
    return size <= client->max_packet;
}

bool deliver_publish(struct client *client, struct parcel *parcel, struct mqtt_publish *publish)
{
    publish->topic = parcel->message.topic;
    publish->payload = parcel->message.payload;
    if (client->version == MQTT_V5 && !fit_to_client(client, parcel, publish)) {
        log_limited(LEVEL_INFO, "left out a message on \"%.*s\" that is larger than client \"%.*s\" takes",
                    SHOW(parcel->message.topic), SHOW(client->session->id));
        REPORT(EVENT_DELIVERY_DROPPED, report_lost_delivery(client->session, parcel, "packet_too_large"));
        return false;
    }
    mqtt_encode_publish_head(connection_output(&client->connection), client->version, publish);
    connection_add_payload(&client->connection, parcel);
    client->sent++;
    figures_count_sent(parcel->message.payload.len);
    REPORT(EVENT_DELIVERED, report_delivery(client->session, parcel, publish));
    return true;
}
