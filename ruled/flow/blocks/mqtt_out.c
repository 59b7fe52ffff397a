/* The mqtt_out block. */
#include "common/topic.h"
#include "proto/kinds/connection.h"
#include "proto/kinds/mqtt.h"
#include "proto/mqtt/property.h"
#include "ruled/flow/calls/outbound.h"
#include "ruled/flow/run.h"
#include "ruled/flow/types.h"
#include "ruled/rules/engine.h"

struct mqtt_out {
    const char *broker, *topic_text;
    int64_t qos;
    bool retain, is_local;
    struct call_settings call;
    const struct template *topic;
};

static const struct field fields[] = {
    FIELD(mqtt_out, broker, .required = true, .doc = "An mqtt connection, or local for this broker."),
    FIELD_AS(mqtt_out, topic_text, "topic", .preset = "{{ msg.topic }}", .max = 256, .in_characters = true,
             .doc = "A template. A leading ~/ is the connection's topic prefix."),
    FIELD(mqtt_out, qos, .preset = "0", .max = 2, .doc = "0, 1 or 2."),
    FIELD(mqtt_out, retain, .preset = "false", .doc = "Asks the broker to keep the message."),
    CALL_FIELDS(mqtt_out),
    {0},
};

static bool prepare(struct setup *setup, void *config)
{
    struct mqtt_out *own = config;
    own->is_local = strcmp(own->broker, "local") == 0;
    if (!own->is_local)
        outbound_uses(setup, "broker", own->broker, "mqtt");
    return setup_template(setup, "topic", own->topic_text, PLACE_TEXT, &own->topic);
}

static void install(struct block *block)
{
    const struct mqtt_out *own = block->config;
    if (own->is_local)
        block->outbox = outbox_find(REPUBLISH_OUTBOX);
    else
        courier_install(block, &mqtt_courier, own->broker, &own->call);
}

static void uninstall(struct block *block)
{
    if (!((const struct mqtt_out *)block->config)->is_local)
        courier_uninstall(block);
}

/* `broker` is NULL for the local one. */
static bool complete_topic(struct arena *arena, const struct mqtt_config *broker, struct bytes *topic,
                           struct error *err)
{
    if (bytes_start(*topic, BYTES("~/"))) {
        struct bytes prefix = bytes_of(broker ? broker->topic_prefix : NULL);
        if (!prefix.len)
            return error_set(err, ERR_INVALID, "the broker has no topic prefix for ~/");
        if (!topic_check_name(*topic, err))
            return false;
        struct bytes rest = bytes_skip(*topic, prefix.data[prefix.len - 1] == '/' ? 2 : 1);
        *topic = bytes_of(arena_printf(arena, "%s%.*s", prefix.data, SHOW(rest)));
    }
    return topic_check_name(*topic, err) && (broker || !topic_is_reserved(*topic) ||
                                             error_set(err, ERR_INVALID, "only Weir may publish there"));
}

static struct bytes key_property(struct visit *visit)
{
    static struct buffer wire;
    struct id_text key = id_text(visit->trail.key);
    buffer_clear(&wire);
    property_add(&wire, &(struct property){PROPERTY_USER, .key = BYTES("idempotency-key"),
                                           .text = {key.text, sizeof(key.text) - 1}});
    return arena_copy(visit->arena, buffer_bytes(&wire));
}

static uint64_t flags_of(const struct mqtt_out *own)
{
    return (uint64_t)own->qos | (own->retain ? MESSAGE_RETAIN : 0);
}

/* The message meets rules and flows here, as a republished row does. */
static void publish_locally(struct visit *visit, const struct mqtt_out *own, struct bytes topic)
{
    struct flow_run *run = visit->run;
    struct row row = {
        .message = {visit->trail.key,
                    run->time,
                    flags_of(own) | run->unreported,
                    topic,
                    block_payload(visit),
                    key_property(visit),
                    {visit->block->flow_id}},
        .queued = loop_turn_start(),
    };
    block_send(visit, visit->block->outbox, &row);
    engine_pass_on_from(run->lineage, NULL, &row.message);
}

static void call_broker(struct visit *visit, const struct mqtt_out *own, struct bytes topic)
{
    struct row row = block_new_row(visit);
    row.message.flags = ROW_RENDERED | flags_of(own);
    row.message.topic = topic;
    row.message.properties = key_property(visit);
    row.body = block_payload(visit);
    outbound_send(visit, row, (struct errand){0});
}

static void run(struct visit *visit)
{
    static struct error err;
    const struct mqtt_out *own = visit->block->config;
    const struct mqtt_config *broker =
        own->is_local ? NULL : outbound_begin(visit, &mqtt_courier, own->broker, &own->call);
    bool is_done = own->is_local ? own->call.late == LATE_SKIP && block_skips_late(visit) : !broker;
    struct bytes topic;
    if (is_done || !block_render(visit, own->topic, &topic))
        return;
    if (!complete_topic(visit->arena, broker, &topic, &err)) {
        block_fail(visit, "bad_topic", "%s", err.message);
    } else if (block_is_tested(visit)) {
        block_would_send(visit, OBJECT(visit->arena, {"broker", value_text(own->broker)},
                                       {"topic", value_string(topic)},
                                       {"payload", value_string(block_payload(visit))},
                                       {"qos", value_int(own->qos)}, {"retain", value_bool(own->retain)}));
        block_pass(visit, PORT_OUT, visit->msg);
    } else if (broker) {
        call_broker(visit, own, topic);
    } else {
        publish_locally(visit, own, topic);
        block_pass(visit, PORT_OUT, visit->msg);
    }
}

const struct block_type mqtt_out_block = {
    .name = "mqtt_out",
    .doc = "Publishes the payload: text as it is, anything else as JSON.",
    .category = ACTION,
    .risk = RISK_EXTERNAL,
    .carries_data = true,
    .fields = fields,
    .config_size = sizeof(struct mqtt_out),
    .prepare = prepare,
    .install = install,
    .uninstall = uninstall,
    .run = run,
};

const struct courier_type mqtt_courier = {"$mqtt_out/", &flow_mqtt_kind, {outbound_hear, outbound_sweep}};
