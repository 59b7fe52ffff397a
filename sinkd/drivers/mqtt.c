/* mqtt: one connection to another broker, which a connector's actions and sources share. What goes over it is
 * in ../mqtt/publisher.h and ../mqtt/subscriber.h. */
#include "proto/kinds/mqtt.h"

#include <inttypes.h>

#include "common/loop.h"
#include "proto/errand.h"
#include "proto/mqtt/packet.h"
#include "sinkd/channel.h"
#include "sinkd/mqtt/action.h"
#include "sinkd/mqtt/publisher.h"

enum {
    PLAIN_PORT = 1883,
    TLS_PORT = 8883,
    PROBE_MS = 10000,
    RECEIVE_MAXIMUM = 4096,
    LARGEST_ANSWER = 1 * MIB,
};

#define SOURCES_CHANGED "the connector's sources have changed"

struct client {
    const struct mqtt_config *config;
    enum mqtt_version version;
    struct endpoint endpoint;
    struct arena *arena;
    const char *id, *lasting_id; /* the second while it has sources */
    struct publisher publisher;
    struct subscriber subscriber;
    VECTOR(struct probe *) probes;

    struct channel *channel;
    struct buffer input;
    bool connected;
    struct timer deadline, keep_alive;
    size_t pings; /* that have no answer yet */
    int64_t keep_alive_ms;

    /* For a flow's connection, whose timeouts come with each batch. */
    struct mqtt_config flow_config;
    struct guard guard;
    const char *fault; /* the flow's name for why it hangs up */
};

static void send_packet(struct client *client, const struct mqtt_packet *packet)
{
    mqtt_encode(channel_output(client->channel), client->version, packet);
}

static void await_answer(struct client *client)
{
    if (client->publisher.batch || client->pings)
        timer_start(&client->deadline, client->config->retry_interval.ms);
    else
        timer_stop(&client->deadline);
}

static void end_probes(struct client *client, const char *failure)
{
    VECTOR_EACH(probe, &client->probes)
        probe_end(*probe, failure);
    client->probes.count = 0;
}

static void drop_connection(struct client *client, const char *reason)
{
    publisher_lose(&client->publisher, reason, guard_refusal(&client->guard) ? "ssrf_blocked" : client->fault ?: "connect");
    client->fault = NULL;
    channel_free(TAKE(client->channel));
    timer_stop(&client->deadline);
    timer_stop(&client->keep_alive);
    client->connected = false;
    client->pings = client->input.len = 0;
    subscriber_lose(&client->subscriber, reason);
}

static void hang_up(void *client, const char *reason)
{
    end_probes(client, reason);
    drop_connection(client, reason);
}

static void on_deadline(struct timer *timer)
{
    struct client *client = CONTAINER_OF(timer, client, deadline);
    client->fault = "timeout";
    hang_up(client, "the broker did not answer in time");
}

static void ping(struct client *client)
{
    send_packet(client, &(struct mqtt_packet){MQTT_PINGREQ});
    client->pings++;
}

static void on_keep_alive(struct timer *timer)
{
    struct client *client = CONTAINER_OF(timer, client, keep_alive);
    ping(client);
    if (!timer_is_running(&client->deadline))
        await_answer(client);
    timer_start(timer, client->keep_alive_ms);
}

static void advance(struct client *client)
{
    if (client->publisher.batch && publisher_advance(&client->publisher))
        ping(client);
    await_answer(client);
}

static uint32_t keep_alive_seconds(const struct mqtt_config *config)
{
    return (uint32_t)((config->keepalive.ms + 999) / 1000);
}

static bool take_connack(struct client *client, const struct mqtt_answer *answer, struct error *err)
{
    client->fault = publisher_fault_of(answer->reason, NULL);
    if (answer->reason != MQTT_OK)
        return error_set(err, ERR_UNAVAILABLE, "the broker refused the connection: %s",
                         mqtt_reason_text(answer->reason));
    client->connected = true;
    publisher_join(&client->publisher, answer);
    subscriber_join(&client->subscriber, client->channel);
    client->keep_alive_ms = 1000L * property_number(answer->properties, PROPERTY_SERVER_KEEP_ALIVE,
                                                    keep_alive_seconds(client->config));
    if (client->keep_alive_ms)
        timer_start(&client->keep_alive, client->keep_alive_ms);
    end_probes(client, NULL);
    return true;
}

static bool take_packet(struct client *client, struct bytes encoded, struct error *err)
{
    struct mqtt_packet packet;
    if (mqtt_decode(encoded, client->version, &packet) != MQTT_OK ||
        client->connected == (packet.type == MQTT_CONNACK))
        return error_set(err, ERR_UNAVAILABLE, "the server does not speak this version of MQTT");
    switch (packet.type) {
    case MQTT_CONNACK:
        return take_connack(client, &packet.answer, err);
    case MQTT_PUBACK:
    case MQTT_PUBREC:
    case MQTT_PUBCOMP:
        return publisher_take(&client->publisher, &packet, err);
    case MQTT_PUBLISH:
    case MQTT_PUBREL:
    case MQTT_SUBACK:
    case MQTT_UNSUBACK:
        return subscriber_take(&client->subscriber, &packet, err);
    case MQTT_PINGRESP:
        if (client->pings && !--client->pings)
            publisher_take_pong(&client->publisher);
        return true;
    case MQTT_DISCONNECT:
        return error_set(err, ERR_UNAVAILABLE, "the broker hung up: %s",
                         mqtt_reason_text(packet.answer.reason));
    default:
        return error_set(err, ERR_UNAVAILABLE, "the broker sent a packet that was not asked for");
    }
}

static bool take_packets(struct client *client, struct error *err)
{
    struct bytes rest = buffer_bytes(&client->input);
    for (size_t size;; rest = bytes_skip(rest, size)) {
        if (!mqtt_measure(rest, &size) || (!client->connected && size > LARGEST_ANSWER))
            return error_set(err, ERR_UNAVAILABLE, "the server does not speak MQTT");
        if (!size || size > rest.len)
            break;
        if (!take_packet(client, bytes_head(rest, size), err))
            return false;
    }
    buffer_drop(&client->input, client->input.len - rest.len);
    return true;
}

static void on_data(void *context, struct bytes data)
{
    struct client *client = context;
    struct error err;
    buffer_add(&client->input, data);
    if (!take_packets(client, &err)) {
        hang_up(client, err.message);
        return;
    }
    if (!client->input.len)
        buffer_clear(&client->input); /* gives back the room of a large message */
    if (client->connected)
        advance(client);
}

/* No later connection could find a session under a random id. Under a given one there may be a source's,
 * which a probe or an action must not wipe, even while that source is not running here. */
static bool starts_clean(const struct mqtt_config *config, bool has_sources)
{
    if (!has_sources && !config->clientid)
        return true;
    return value_is_set(config->clean_start) ? config->clean_start.boolean : config->url != NULL;
}

static void dial(struct client *client)
{
    static const struct stream_handlers handlers = {on_data, hang_up};
    const struct mqtt_config *config = client->config;
    struct error err;
    if (client->channel)
        return;
    client->channel = channel_open(client->endpoint, &config->ssl, &handlers, client, &err);
    if (!client->channel) {
        hang_up(client, err.message);
        return;
    }
    if (config->url)
        channel_guard(client->channel, &client->guard);
    bool has_sources = client->subscriber.subscriptions.first;
    bool is_clean = starts_clean(config, has_sources);
    SCOPED(buffer) properties = {0};
    property_add_number(&properties, PROPERTY_RECEIVE_MAXIMUM, RECEIVE_MAXIMUM);
    if (!is_clean)
        property_add_number(&properties, PROPERTY_SESSION_EXPIRY,
                            (uint32_t)(config->session_expiry_interval.ms / 1000));
    struct mqtt_connect connect = {
        client->version,
        config->bridge_mode,
        .clean_start = is_clean,
        .properties = buffer_bytes(&properties),
        .keep_alive = (uint16_t)keep_alive_seconds(config),
        .client_id = bytes_of(has_sources ? client->lasting_id : client->id),
        .username = bytes_of(config->username),
        .password = bytes_of(config->password && *config->password ? config->password : NULL),
    };
    send_packet(client, &(struct mqtt_packet){MQTT_CONNECT, .connect = connect});
    timer_start(&client->deadline, config->connect_timeout.ms);
}

static void set_timeouts(struct client *client, int64_t ms)
{
    client->flow_config.connect_timeout.ms = client->flow_config.retry_interval.ms = ms;
}

static bool read_url(struct client *client, struct error *err)
{
    struct url url;
    if (!url_parse(bytes_of(client->config->url), &url, err))
        return false;
    client->flow_config = *client->config;
    client->flow_config.ssl.enable = bytes_is_nocase(url.scheme, "mqtts");
    client->flow_config.clientid_prefix = "weir";
    client->config = &client->flow_config;
    client->endpoint = url.endpoint;
    set_timeouts(client, PROBE_MS);
    return true;
}

static void mqtt_write(void *connector, struct batch *batch)
{
    struct client *client = connector;
    publisher_start(&client->publisher, batch);
    if (client->config->url)
        set_timeouts(client, errand_of(batch_row(batch, 0)).timeout_ms);
    if (client->connected)
        advance(client);
    else
        dial(client);
}

static void mqtt_probe(void *connector, const void *action, struct probe *probe)
{
    (void)action;
    struct client *client = connector;
    VECTOR_ADD(&client->probes, probe);
    if (client->connected)
        end_probes(client, NULL);
    else
        dial(client);
}

static const char *make_id(const struct client *client, uint64_t number)
{
    const struct mqtt_config *config = client->config;
    return config->clientid
               ?: arena_printf(client->arena, "%s%012" PRIx64, config->clientid_prefix, number >> 16);
}

static void *mqtt_open(const void *loaded, struct setup *setup, struct error *err)
{
    const struct mqtt_config *config = loaded;
    struct client *client = ARENA_NEW(setup->arena, client);
    *client = (struct client){config, MQTT_V31 + config->proto_ver, .deadline.run = on_deadline,
                              .keep_alive.run = on_keep_alive};
    if (config->url ? !read_url(client, err)
                    : !endpoint_parse(bytes_of(config->server), &client->endpoint, err))
        return NULL;
    config = client->config;
    client->endpoint.port = client->endpoint.port ?: config->ssl.enable ? TLS_PORT : PLAIN_PORT;
    client->arena = setup->arena;
    client->id = make_id(client, random_u64());
    client->subscriber = (struct subscriber){config, client->version};
    client->publisher = (struct publisher){&client->subscriber};
    return client;
}

static void mqtt_close(void *connector)
{
    struct client *client = connector;
    hang_up(client, NULL);
    buffer_release(&client->input);
    publisher_release(&client->publisher);
    subscriber_release(&client->subscriber);
    free(client->probes.items);
}

static struct client *client_of(const struct subscription *subscription)
{
    return CONTAINER_OF(subscription->subscriber, client, subscriber);
}

static void redial(void *subscription)
{
    dial(client_of(subscription));
    subscription_renew(subscription);
}

/* The first source changes the session, and so the connection. */
static void *start_source(void *connector, const void *parameters, struct source *source, struct setup *setup,
                          struct error *err)
{
    (void)err;
    struct client *client = connector;
    bool is_first = !client->subscriber.subscriptions.first;
    client->lasting_id = client->lasting_id ?: make_id(client, source_identity(source));
    if (is_first)
        drop_connection(client, SOURCES_CHANGED);
    struct subscription *subscription =
        subscription_new(&client->subscriber, parameters, source, setup->arena);
    redial(subscription);
    return subscription;
}

/* The broker sends again, on a new connection, what it never got an acknowledgement for. */
static void stop_source(void *subscription)
{
    struct client *client = client_of(subscription);
    if (!subscription_end(subscription) || !client->subscriber.subscriptions.first) {
        drop_connection(client, SOURCES_CHANGED);
        if (client->probes.count)
            dial(client);
    }
}

static const struct source_driver mqtt_source = {start_source, subscription_commit, .redial = redial,
                                                 .stop = stop_source};

const struct driver mqtt_driver = {mqtt_open,  action_prepare, mqtt_write,
                                   mqtt_probe, mqtt_close,     &mqtt_source};
