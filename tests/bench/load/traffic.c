#include "traffic.h"

#include "base.h"
#include "connection.h"
#include "http.h"
#include "mqtt.h"
#include "reading.h"

#include <inttypes.h>
#include <stdio.h>

#define NS_PER_MS (NS_PER_SECOND / 1000)
#define TOPIC "bench/in/%u"

enum { MAX_NAME = 32, POLL_MS = 5 };

struct client {
    uint32_t index;
    struct connection *connection;
    enum mqtt_type awaited; /* the only kind of packet that may come next */
    bool answered;
};

struct publisher {
    struct client client;
    struct ledger *ledger;
    char *packets; /* one burst, renumbered for each write */
    size_t packet_size;
    bool listed; /* in `woken` */
};

static const struct plan *plan;
static struct tally *tally;
static struct publisher *publishers;

/* The publishers that may have gained room since they last wrote. */
static uint32_t *woken;
static uint32_t woken_count;

static void wake(struct publisher *publisher)
{
    if (publisher->listed || !ledger_has_room(publisher->ledger))
        return;
    publisher->listed = true;
    woken[woken_count++] = publisher->client.index;
}

/* The receiver is NULL for HTTP. */
static void receive(const struct client *receiver, const char *text, size_t size, int64_t time)
{
    struct reading reading = reading_check(text, size, plan->filtered);
    bool paired = receiver && !plan->filter;
    if (reading.device >= plan->publishers || (paired && reading.device != receiver->index))
        fail("a message arrived where it does not belong: %.*s", (int)size, text);
    struct publisher *publisher = &publishers[reading.device];
    ledger_arrive(publisher->ledger, reading.number, receiver && !paired ? receiver->index : 0, time);
    wake(publisher);
}

static void receive_row(const char *row, size_t size, int64_t time)
{
    receive(NULL, row, size, time);
}

static void handle_packet(struct client *client, const struct mqtt_packet *packet, int64_t time)
{
    if (packet->type != client->awaited)
        fail("the broker sent a packet of type %u where type %u was due", packet->type, client->awaited);
    if (packet->type == MQTT_PUBLISH) {
        receive(client, packet->payload, packet->payload_size, time);
        char puback[MQTT_MAX_PACKET];
        if (packet->qos)
            connection_queue(client->connection, puback, mqtt_write_puback(puback, packet->id));
    } else if (packet->type == MQTT_PUBACK) {
        ledger_puback(publishers[client->index].ledger, packet->id);
        wake(&publishers[client->index]);
    } else if (packet->code == (packet->type == MQTT_SUBACK ? plan->qos : 0)) {
        client->answered = true;
    } else {
        fail("the broker refused a client: code %u in a packet of type %u", packet->code, packet->type);
    }
}

static size_t read_packets(struct connection *connection, const char *data, size_t size, int64_t time)
{
    struct client *client = connection->owner;
    struct mqtt_packet packet;
    size_t used = 0;
    for (size_t step; (step = mqtt_read(data + used, size - used, &packet)); used += step)
        handle_packet(client, &packet, time);
    /* The rest may be held back until what came is acknowledged. */
    if (used < size ||
        (client->awaited == MQTT_PUBACK && ledger_awaits_pubacks(publishers[client->index].ledger)))
        connection_acknowledge(connection);
    return used;
}

static void ask(struct client *client, const char *packet, size_t size, enum mqtt_type answer)
{
    client->awaited = answer;
    client->answered = false;
    connection_send(client->connection, packet, size, false);
    for (int64_t end = now() + plan->patience_ms * NS_PER_MS; !client->answered; connections_poll(POLL_MS))
        if (now() > end)
            fail("the broker did not answer client %u", client->index);
}

static void connect_client(struct client *client, const char *role, uint32_t index)
{
    char id[MAX_NAME];
    char packet[MQTT_MAX_PACKET];
    snprintf(id, sizeof id, "%s%u", role, index);
    client->index = index;
    client->connection = connection_dial((uint16_t)plan->port, plan->tls, read_packets, client);
    ask(client, packet, mqtt_write_connect(packet, id), MQTT_CONNACK);
}

static void start_subscriber(uint32_t index)
{
    char topic[MAX_NAME];
    char packet[MQTT_MAX_PACKET];
    snprintf(topic, sizeof topic, TOPIC, index);
    size_t size = mqtt_write_subscribe(packet, plan->filter ? plan->filter : topic, (uint8_t)plan->qos);

    struct client *client = allocate(1, sizeof *client);
    connect_client(client, "subscriber", index);
    ask(client, packet, size, MQTT_SUBACK);
    client->awaited = MQTT_PUBLISH;
    connection_acknowledge(client->connection);
}

static void start_publisher(uint32_t index)
{
    struct publisher *publisher = &publishers[index];
    publisher->ledger = ledger_new(plan, plan->filter ? plan->subscribers : 1, tally);
    connect_client(&publisher->client, "publisher", index);
    publisher->client.awaited = MQTT_PUBACK;

    char topic[MAX_NAME];
    snprintf(topic, sizeof topic, TOPIC, index);
    char *end = publisher->packets = allocate(plan->burst, MQTT_MAX_PACKET);
    for (uint32_t i = 0; i < plan->burst; i++) {
        publisher->packet_size = mqtt_write_publish(end, topic, (uint8_t)plan->qos, READING_SIZE);
        end += publisher->packet_size;
        reading_write(end - READING_SIZE, index);
    }
    wake(publisher);
}

void traffic_start(const struct plan *run_plan, struct tally *run_tally)
{
    plan = run_plan;
    tally = run_tally;
    publishers = allocate(plan->publishers, sizeof *publishers);
    woken = allocate(plan->publishers, sizeof *woken);
    connections_start();
    if (plan->http_fd)
        http_serve((int)plan->http_fd, receive_row);
    for (uint32_t i = 0; i < plan->subscribers; i++)
        start_subscriber(i);
    for (uint32_t i = 0; i < plan->publishers; i++)
        start_publisher(i);
}

static void publish_burst(struct publisher *publisher, int64_t time)
{
    uint32_t number = ledger_send(publisher->ledger, time);
    for (uint32_t i = 1; i <= plan->burst; i++, number++) {
        char *payload = publisher->packets + i * publisher->packet_size - READING_SIZE;
        reading_renumber(payload, number);
        if (plan->qos)
            mqtt_set_publish_id(payload, (uint16_t)(number % plan->window + 1));
    }
    bool more = !plan->pace && ledger_has_room(publisher->ledger);
    connection_send(publisher->client.connection, publisher->packets, plan->burst * publisher->packet_size,
                    more);
}

static void run_flat_out(int64_t end)
{
    for (; now() < end; connections_poll(POLL_MS)) {
        for (uint32_t i = 0; i < woken_count; i++) {
            struct publisher *publisher = &publishers[woken[i]];
            publisher->listed = false;
            while (ledger_has_room(publisher->ledger))
                publish_burst(publisher, now());
        }
        woken_count = 0;
    }
}

/* Spins, to be on time. Latency counts from when a burst was due, so a stall cannot hide by delaying it. */
static void run_paced(int64_t end)
{
    int64_t interval = NS_PER_SECOND * plan->burst / plan->pace;
    for (int64_t due = now(); now() < end; connections_poll(0)) {
        /* Two bursts in a row from each publisher, so that hot and cold readings alternate on the wire. */
        struct publisher *next = &publishers[tally->sent / plan->burst / 2 % plan->publishers];
        if (due <= now() && ledger_has_room(next->ledger)) {
            publish_burst(next, due);
            due += interval;
        }
    }
}

void traffic_run(uint32_t milliseconds)
{
    int64_t end = now() + milliseconds * NS_PER_MS;
    if (plan->pace && plan->publishers)
        run_paced(end);
    else
        run_flat_out(end);
}

void traffic_drain(void)
{
    for (int64_t end = now() + plan->patience_ms * NS_PER_MS; tally->owed; connections_poll(POLL_MS))
        if (now() > end)
            fail("lost: %" PRIu64 " deliveries or PUBACKs never came, for %" PRIu64 " messages", tally->owed,
                 tally->sent);
}
