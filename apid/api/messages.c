/* Publishing, and retained messages. */
#include "apid/api/broker.h"
#include "apid/api/handlers.h"
#include "common/encode.h"
#include "common/topic.h"
#include "proto/message.h"
#include "proto/mqtt/property.h"
#include "proto/mqtt/wire.h"
#include "proto/properties.h"

struct publish {
    const char *topic, *clientid;
    struct value payload, properties;
    enum { PAYLOAD_PLAIN, PAYLOAD_BASE64 } payload_encoding;
    int64_t qos;
    bool retain;
};

static bool check_topic(struct bytes topic, struct error *err)
{
    return topic_check_name(topic, err) &&
           (!topic_is_reserved(topic) || error_set(err, ERR_INVALID, "only Weir itself publishes there"));
}

const struct field publish_fields[] = {
    FIELD(publish, topic, .required = true, .check = check_topic, .doc = "Where to publish."),
    FIELD(publish, payload, .required = true, .doc = "A string."),
    FIELD(publish, payload_encoding, .choices = CHOICES("plain", "base64"),
          .doc = "How the string holds it."),
    FIELD(publish, qos, .max = 2, .doc = "At 1 and 2 the answer waits for the disk."),
    FIELD(publish, retain, .doc = "Whether to retain it."),
    FIELD(publish, clientid, .preset = "http_api", .min = 1, .max = WIRE_MAX_STRING,
          .doc = "The sender that rules see."),
    FIELD(publish, properties, .doc = "MQTT 5 properties."),
    {0},
};

static bool add_user_properties(struct buffer *wire, struct value pairs, struct error *err)
{
    bool are_texts = pairs.type == VALUE_OBJECT;
    EACH_MEMBER(pair, pairs) {
        are_texts &= pair->value.type == VALUE_STRING;
        if (are_texts && !properties_add_user(wire, pair->key, value_bytes(pair->value), err))
            return false;
    }
    return are_texts || error_set(err, ERR_INVALID, "expected an object of strings");
}

static bool add_property(struct buffer *wire, const struct member *given, struct error *err)
{
    static const char *const names[PROPERTY_IDS] = {
        [PROPERTY_PAYLOAD_FORMAT] = "payload_format_indicator",
        [PROPERTY_MESSAGE_EXPIRY] = "message_expiry_interval",
        [PROPERTY_CONTENT_TYPE] = "content_type",
        [PROPERTY_RESPONSE_TOPIC] = "response_topic",
        [PROPERTY_CORRELATION_DATA] = "correlation_data",
    };
    if (bytes_is(given->key, "user_properties"))
        return add_user_properties(wire, given->value, err);
    for (enum property_id id = 0; id < PROPERTY_IDS; id++)
        if (names[id] && bytes_is(given->key, names[id]))
            return properties_add(wire, bytes_of(property_kinds[id].name), given->value, err);
    return error_set(err, ERR_INVALID, "is no property of a publish");
}

static bool add_properties(struct buffer *wire, struct value given, struct error *err)
{
    if (value_is_set(given) && given.type != VALUE_OBJECT)
        return error_set(err, ERR_INVALID, "properties: expected an object");
    EACH_MEMBER(member, given)
        if (!add_property(wire, member, err))
            return error_prefix(err, "properties.%.*s", SHOW(bytes_head_of_text(member->key, 128)));
    return true;
}

static bool add_message(struct request *request, struct builder *messages, struct value body)
{
    struct arena *arena = &request->arena;
    struct publish publish = {0};
    SCOPED(buffer) properties = {0};
    SCOPED(buffer) decoded = {0};
    if (!request_load(request, publish_fields, body, &publish) ||
        !add_properties(&properties, publish.properties, &request->err))
        return false;
    if (publish.payload.type != VALUE_STRING)
        return error_set(&request->err, ERR_INVALID, "payload: expected a string, not %s",
                         value_type_name(publish.payload));
    if (publish.payload_encoding == PAYLOAD_BASE64) {
        if (!decode_base64(&decoded, value_bytes(publish.payload)))
            return error_set(&request->err, ERR_INVALID, "payload: is not base64");
        publish.payload = value_string(arena_copy(arena, buffer_bytes(&decoded)));
    }
    builder_add(messages, OBJECT(arena, {"topic", value_text(publish.topic)}, {"payload", publish.payload},
                                 {"flags", value_int(publish.qos | (publish.retain ? MESSAGE_RETAIN : 0))},
                                 {"properties", value_string(arena_copy(arena, buffer_bytes(&properties)))},
                                 {"clientid", value_text(publish.clientid)}));
    return true;
}

/* The worst outcome gives the status. */
static bool reply_outcomes(struct request *request, struct value outcomes)
{
    int64_t worst = MQTT_OK;
    EACH_ITEM(outcome, outcomes)
        worst = MAX(worst, value_get(*outcome, "reason_code").integer);
    unsigned status = worst == MQTT_OK ? 200 : worst == MQTT_NO_SUBSCRIBERS ? 202 : 503;
    return reply(request, status, request->body.type == VALUE_ARRAY ? outcomes : outcomes.items[0]);
}

static bool publish_all(struct request *request, struct value messages)
{
    return broker_ask(request, "publish", OBJECT(&request->arena, {"messages", messages}), reply_outcomes);
}

bool messages_publish(struct request *request)
{
    struct builder messages = builder_array(&request->arena);
    return add_message(request, &messages, request->body) && publish_all(request, messages.value);
}

bool messages_publish_many(struct request *request)
{
    struct builder messages = builder_array(&request->arena);
    EACH_ITEM(body, request->body)
        if (!add_message(request, &messages, *body))
            return error_prefix(&request->err, "[%u]", messages.value.len);
    return publish_all(request, messages.value);
}

struct retained_filter {
    const char *topic;
};

const struct field retained_filter_fields[] = {
    FIELD(retained_filter, topic, .check = topic_check_filter, .doc = "Only those that match this filter."),
    {0},
};

bool retained_list(struct request *request)
{
    struct value arguments;
    return broker_open_page(request, retained_filter_fields, &(struct retained_filter){0}, &arguments) &&
           broker_ask_page(request, "retained.list", arguments);
}

bool retained_clear(struct request *request)
{
    return broker_ask(request, "retained.clear", UNDEFINED, reply_done);
}

static bool ask_about_topic(struct request *request, const char *method, result_fn *then)
{
    struct value topic = value_get(request->placeholders, "topic");
    return topic_check_name(value_bytes(topic), &request->err) &&
           broker_ask(request, method, OBJECT(&request->arena, {"topic", topic}), then);
}

bool retained_read(struct request *request)
{
    return ask_about_topic(request, "retained.read", reply_result);
}

bool retained_delete(struct request *request)
{
    return ask_about_topic(request, "retained.delete", reply_done);
}
