#include "mqttd/client/stall.h"

#include "mqttd/client/publish.h"
#include "mqttd/feed/feed.h"

enum { MOST_HELD = 1 * MIB, RETRY_MS = 100 };

struct stall {
    struct client *client;
    struct buffer held; /* PUBLISH packets */
    struct node node;
};

static void retry_all(struct task *task);
static void retry_in_time(struct timer *timer);

static struct list stalls;
static struct task retry_task = {.run = retry_all};
static struct timer retry_timer = {.run = retry_in_time};

static struct stall *stall_of(struct client *client)
{
    if (!client->stall) {
        client->stall = NEW(stall);
        client->stall->client = client;
        list_append(&stalls, &client->stall->node);
    }
    if (!timer_is_running(&retry_timer))
        timer_start(&retry_timer, RETRY_MS);
    return client->stall;
}

void stall_pause(struct client *client)
{
    stall_of(client);
    connection_pause(&client->connection);
}

enum mqtt_reason stall_hold(struct client *client, const struct mqtt_publish *publish)
{
    struct buffer *held = &stall_of(client)->held;
    if (held->len >= MOST_HELD)
        return MQTT_QUOTA_EXCEEDED;
    mqtt_encode(held, client->version, &(struct mqtt_packet){MQTT_PUBLISH, .publish = *publish});
    return MQTT_OK;
}

bool stall_is_holding(const struct client *client)
{
    return client->stall && client->stall->held.len;
}

void stall_free(struct client *client)
{
    struct stall *stall = TAKE(client->stall);
    if (!stall)
        return;
    list_remove(&stalls, &stall->node);
    buffer_release(&stall->held);
    free(stall);
}

static enum mqtt_reason accept_held(struct stall *stall)
{
    struct visit visit = {.client = stall->client};
    struct bytes rest = buffer_bytes(&stall->held);
    for (size_t size; rest.len && mqtt_measure(rest, &size); rest = bytes_skip(rest, size)) {
        struct mqtt_packet packet;
        enum routing routing = ROUTED;
        enum mqtt_reason fault = mqtt_decode(bytes_head(rest, size), stall->client->version, &packet);
        if (!fault)
            fault = publish_accept(&visit, &packet.publish, &routing);
        if (fault)
            return fault;
        if (routing == ROUTING_BUSY || routing == ROUTING_FULL)
            break;
    }
    if (rest.len < stall->held.len)
        buffer_drop(&stall->held, stall->held.len - rest.len);
    return MQTT_OK;
}

static void retry(struct stall *stall)
{
    struct client *client = stall->client;
    enum mqtt_reason fault = accept_held(stall);
    if (fault) {
        client_end(client, fault);
        return;
    }
    if (!stall->held.len)
        stall_free(client);
    if (client->connection.paused)
        connection_resume(&client->connection);
}

static void retry_all(struct task *task)
{
    (void)task;
    if (feed_is_ahead())
        return;
    /* The first gets the room, so it goes last next time. */
    struct node *first = stalls.first;
    if (first) {
        list_remove(&stalls, first);
        list_append(&stalls, first);
    }
    LIST_EACH(stall, &stalls, stall, node)
        retry(stall);
}

void stalls_retry(void)
{
    if (stalls.first)
        loop_defer(&retry_task);
}

/* A wait can end without any event. */
static void retry_in_time(struct timer *timer)
{
    stalls_retry();
    if (stalls.first)
        timer_start(timer, RETRY_MS);
}
