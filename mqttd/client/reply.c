#include "mqttd/client/reply.h"

#include "mqttd/figures.h"
#include "mqttd/journal.h"

enum { MOST_WAITING = 256 * KIB };

struct replies {
    struct client *client;
    struct waiter waiter;
    struct buffer first, second; /* for the waiter's commit, and for the one after */
};

static void send_committed(struct waiter *waiter)
{
    struct replies *replies = CONTAINER_OF(waiter, replies, waiter);
    buffer_add(connection_output(&replies->client->connection), buffer_bytes(&replies->first));
    if (!replies->second.len) {
        replies_free(replies->client);
        return;
    }
    buffer_release(&replies->first);
    replies->first = replies->second;
    replies->second = (struct buffer){0};
    journal_wait(waiter, journal_ticket());
}

static struct buffer *next_place(struct client *client, bool durable)
{
    figures.packets_sent++;
    if (!client->replies && !durable)
        return connection_output(&client->connection);
    if (!client->replies) {
        client->replies = NEW(replies);
        *client->replies = (struct replies){.client = client, .waiter.run = send_committed};
        journal_wait(&client->replies->waiter, journal_ticket());
    }
    struct replies *replies = client->replies;
    bool later = replies->second.len || (durable && journal_ask() > replies->waiter.ticket);
    return later ? &replies->second : &replies->first;
}

void reply_ack(struct client *client, enum mqtt_type type, uint16_t id, enum mqtt_reason reason, bool durable)
{
    mqtt_encode_ack(next_place(client, durable), client->version, type, id, reason);
}

void reply_packet(struct client *client, const struct mqtt_packet *packet, bool durable)
{
    mqtt_encode(next_place(client, durable), client->version, packet);
}

uint64_t replies_ticket(const struct client *client)
{
    const struct replies *replies = client->replies;
    return replies ? replies->waiter.ticket + (replies->second.len > 0) : 0;
}

bool replies_pile_up(const struct client *client)
{
    return client->replies && client->replies->first.len + client->replies->second.len >= MOST_WAITING;
}

void replies_free(struct client *client)
{
    struct replies *replies = TAKE(client->replies);
    if (!replies)
        return;
    journal_cancel(&replies->waiter);
    buffer_release(&replies->first);
    buffer_release(&replies->second);
    free(replies);
}
