/* webhook: makes a signed delivery of the message to a webhook endpoint, and goes on without waiting for it.
 */
#include "common/clock.h"
#include "common/json.h"
#include "proto/kinds/connection.h"
#include "ruled/flow/calls/deliveries.h"
#include "ruled/flow/calls/outbound.h"
#include "ruled/flow/types.h"

enum { TIMEOUT_MS = 15000, PATIENCE_MS = 24 * 3600 * 1000 };

struct webhook {
    const char *endpoint, *topic;
    enum { PAYLOAD_ALONE, WITH_METADATA, WITH_METADATA_IN_WORDS } body;
    struct texts metadata_keys;
    enum lateness late;

    const struct template *topic_template;
};

#define OPTION(...) FIELD(webhook, __VA_ARGS__)

static const struct field fields[] = {
    OPTION(endpoint, .required = true, .doc = "The id of a webhook endpoint."),
    OPTION(topic, .preset = "{{ msg.topic }}", .max = 256, .in_characters = true,
           .doc = "A template, sent as topic."),
    OPTION(body, .choices = CHOICES("payload", "payload_and_metadata", "payload and metadata"),
           .preset = "payload", .doc = "What is sent beside the topic. The last two are the same."),
    OPTION(metadata_keys, .max = 20, .doc = "The members of msg.metadata that are sent."),
    LATE_FIELD(webhook, late),
    {0},
};

static bool prepare(struct setup *setup, void *loaded)
{
    struct webhook *config = loaded;
    setup_uses(setup, "endpoint", "endpoint", config->endpoint, UNDEFINED);
    if (config->metadata_keys.count && config->body == PAYLOAD_ALONE)
        setup_warn(setup, "metadata_keys", "they are not sent unless body is payload_and_metadata");
    return setup_template(setup, "topic", config->topic, PLACE_TEXT, &config->topic_template);
}

static void install(struct block *block)
{
    courier_install(block, &webhook_courier, ((const struct webhook *)block->config)->endpoint, NULL);
}

static struct value member_or_null(struct value object, const char *key)
{
    struct value value = value_get(object, key);
    return value_is_set(value) ? value : NULL_VALUE;
}

static struct value make_event(struct visit *visit, struct bytes topic, int64_t time)
{
    const struct block *block = visit->block;
    const struct webhook *config = block->config;
    struct arena *arena = visit->arena;
    struct builder metadata = builder_object(arena);
    for (size_t i = 0; config->body != PAYLOAD_ALONE && i < config->metadata_keys.count; i++) {
        struct value value = value_get(value_get(visit->msg, "metadata"), config->metadata_keys.items[i]);
        if (value_is_set(value))
            builder_put(&metadata, bytes_of(config->metadata_keys.items[i]), value);
    }
    struct value data = OBJECT(
        arena, {"topic", value_string(topic)}, {"payload", member_or_null(visit->msg, "payload")},
        {"originator", member_or_null(visit->msg, "originator")}, {"flowId", value_string(block->flow_id)},
        {"flowVersion", value_int(block->flow_version)}, {"nodeId", value_string(block->id)},
        {"actor", member_or_null(visit->msg, "actor")}, {"metadata", metadata.value});
    return OBJECT(arena, {"type", value_text(WEBHOOK_EVENT)},
                  {"timestamp", value_string(arena_copy(arena, bytes_of(clock_rfc3339(time).text)))},
                  {"data", data});
}

/* Fails the block if it returns false. */
static bool enqueue(struct visit *visit, struct row row, struct value event)
{
    const struct webhook *config = visit->block->config;
    if (block_is_tested(visit)) {
        block_would_send(visit,
                         OBJECT(visit->arena, {"endpoint", value_text(config->endpoint)}, {"body", event}));
        return true;
    }
    if (!block_has_room(visit)) {
        block_fail(visit, "enqueue_failed", "the queues have reached node.max_disk");
        return false;
    }
    row.body = json_text(visit->arena, event);
    courier_send(visit, row,
                 &(struct errand){TIMEOUT_MS, ERRAND_POST,
                                  .headers = BYTES("Content-Type\0application/json\0"),
                                  .patience_ms = config->late == LATE_SKIP ? PATIENCE_MS : 0});
    deliveries_add(visit, config->endpoint);
    return true;
}

static void run(struct visit *visit)
{
    const struct webhook *config = visit->block->config;
    if (config->late == LATE_SKIP && block_skips_late(visit))
        return;
    const struct http_connection *endpoint = courier_config_for(visit, &webhook_courier, config->endpoint);
    if (!endpoint) {
        outbound_refuse(visit, "endpoint_not_found",
                        arena_printf(visit->arena, "the endpoint %s does not exist", config->endpoint));
        return;
    }
    if (!endpoint->active || !endpoint->events.count) {
        outbound_refuse(visit, "endpoint_inactive",
                        arena_printf(visit->arena,
                                     "the endpoint %s is not active, or its events lack " WEBHOOK_EVENT,
                                     config->endpoint));
        return;
    }
    struct bytes topic;
    struct row row = block_new_row(visit);
    if (!block_render(visit, config->topic_template, &topic) ||
        !enqueue(visit, row, make_event(visit, topic, row.message.time)))
        return;
    struct value id = value_string(arena_copy(visit->arena, bytes_of(id_text(row.message.id).text)));
    block_pass(visit, PORT_OUT,
               block_with_metadata(visit, "webhook", OBJECT(visit->arena, {"deliveryId", id})));
}

const struct block_type webhook_block = {
    .name = "webhook",
    .doc = "Makes a signed, retried and listed delivery to a webhook endpoint.",
    .category = ACTION,
    .risk = RISK_EXTERNAL,
    .carries_data = true,
    .is_durable = true, /* or a crash would leave a delivery listed as pending for ever */
    .fields = fields,
    .config_size = sizeof(struct webhook),
    .run = run,
    .prepare = prepare,
    .install = install,
    .uninstall = courier_uninstall,
};

const struct courier_type webhook_courier = {
    "$webhook/", &flow_webhook_kind, {deliveries_hear, deliveries_sweep}};
