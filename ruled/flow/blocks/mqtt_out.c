/* The mqtt_out block. */
#include "common/clock.h"
#include "common/topic.h"
#include "proto/mqtt/property.h"
#include "ruled/flow/run.h"
#include "ruled/flow/types.h"
#include "ruled/rules/engine.h"

struct mqtt_out {
    const char *broker, *topic_text;
    int64_t qos, timeout_ms, max_parallel, retry_attempts, retry_delay_ms;
    bool retain;
    enum { LATE_SKIP, LATE_SEND } late;
    const struct template *topic;
};

static const struct field fields[] = {
    FIELD(mqtt_out, broker, .required = true, .doc = "An mqtt connection, or local for this broker."),
    FIELD_AS(mqtt_out, topic_text, "topic", .preset = "{{ msg.topic }}", .max = 256,
             .doc = "A template. A leading ~/ is the connection's topic prefix."),
    FIELD(mqtt_out, qos, .preset = "0", .max = 2, .doc = "0, 1 or 2."),
    FIELD(mqtt_out, retain, .preset = "false", .doc = "Asks the broker to keep the message."),
    FIELD(mqtt_out, timeout_ms, .preset = "10000", .min = 1000, .max = 30000,
          .doc = "Time for the acknowledgement."),
    FIELD(mqtt_out, max_parallel, .preset = "0", .max = 64, .doc = "Publishes in flight; 0 for no cap."),
    FIELD(mqtt_out, retry_attempts, .preset = "3", .min = 1, .max = 5, .doc = "Tries, the first included."),
    FIELD(mqtt_out, retry_delay_ms, .preset = "1000", .min = 1, .max = 60000,
          .doc = "Before the second try; it then doubles."),
    FIELD(mqtt_out, late, .choices = CHOICES("skip", "send"), .preset = "skip",
          .doc = "What becomes of a late message."),
    {0},
};

static bool prepare(struct setup *setup, void *config)
{
    struct mqtt_out *own = config;
    if (strcmp(own->broker, "local") != 0)
        return setup_refuse(setup, "broker", "expected local");
    return setup_template(setup, "topic", own->topic_text, PLACE_TEXT, &own->topic);
}

static void install(struct block *block)
{
    block->outbox = outbox_find(REPUBLISH_OUTBOX);
}

static bool check_local_topic(struct bytes topic, struct error *err)
{
    if (bytes_start(topic, BYTES("~/")))
        return error_set(err, ERR_INVALID, "the broker has no topic prefix for ~/");
    return topic_check_name(topic, err) &&
           (!topic_is_reserved(topic) || error_set(err, ERR_INVALID, "only Weir may publish there"));
}

/* The message meets rules and flows here, as a republished row does. */
static void publish_locally(struct visit *visit, const struct mqtt_out *own, struct bytes topic)
{
    static struct buffer wire;
    struct flow_run *run = visit->run;
    struct id_text key = id_text(visit->trail.key);
    buffer_clear(&wire);
    property_add(&wire, &(struct property){PROPERTY_USER, .key = BYTES("idempotency-key"),
                                           .text = {key.text, sizeof(key.text) - 1}});
    struct row row = {
        .message = {visit->trail.key,
                    run->time,
                    (uint64_t)own->qos | (own->retain ? MESSAGE_RETAIN : 0) | run->unreported,
                    topic,
                    block_payload(visit),
                    arena_copy(visit->arena, buffer_bytes(&wire)),
                    {visit->block->flow_id}},
        .queued = clock_steady(),
    };
    block_send(visit, visit->block->outbox, &row);
    engine_pass_on_from(run->lineage, NULL, &row.message);
}

static void run(struct visit *visit)
{
    static struct error err;
    const struct mqtt_out *own = visit->block->config;
    struct bytes topic;
    if ((own->late == LATE_SKIP && block_skips_late(visit)) || !block_render(visit, own->topic, &topic))
        return;
    if (!check_local_topic(topic, &err)) {
        block_fail(visit, "bad_topic", "%s", err.message);
        return;
    }
    if (block_is_tested(visit))
        block_would_send(visit, OBJECT(visit->arena, {"broker", value_text(own->broker)},
                                       {"topic", value_string(topic)},
                                       {"payload", value_string(block_payload(visit))},
                                       {"qos", value_int(own->qos)}, {"retain", value_bool(own->retain)}));
    else
        publish_locally(visit, own, topic);
    block_pass(visit, PORT_OUT, visit->msg);
}

const struct block_type mqtt_out_block = {
    .name = "mqtt_out",
    .doc = "Publishes the payload: text as it is, anything else as JSON.",
    .category = ACTION,
    .risk = RISK_EXTERNAL,
    .fields = fields,
    .config_size = sizeof(struct mqtt_out),
    .prepare = prepare,
    .install = install,
    .run = run,
};
