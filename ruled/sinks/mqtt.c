/* The mqtt sink. With an action of its own it publishes to another broker, and otherwise inside Weir. */
#include "common/topic.h"
#include "ruled/sinks/type.h"

struct mqtt_settings {
    const char *topic, *resend_topic;
    int64_t qos;
    bool retained;
    struct text_map properties;
};

static const struct field mqtt_fields[] = {
    FIELD(mqtt_settings, topic, .required = true),
    FIELD(mqtt_settings, qos, .max = 2),
    FIELD(mqtt_settings, retained),
    FIELD(mqtt_settings, properties, .max = 256),
    FIELD_AS(mqtt_settings, resend_topic, "resendDestination"),
    {0},
};

struct mqtt {
    struct dynamic topic, resend_topic;
    struct dynamic_map properties;
    uint64_t flags;
    bool is_local;
};

static bool check_topic(const struct mqtt *mqtt, const char *name, struct bytes topic, struct error *err)
{
    if (!topic_check_name(topic, err))
        return error_prefix(err, "%s", name);
    return !mqtt->is_local || !topic_is_reserved(topic) ||
           error_set(err, ERR_INVALID, "%s: only Weir may publish to \"%.*s\"", name, SHOW(topic));
}

static bool compile_topic(const struct mqtt *mqtt, struct arena *arena, const char *name, const char *text,
                          struct dynamic *out, struct error *err)
{
    return dynamic_compile(arena, name, text, GO_TOPIC, out, err) &&
           (!text || out->template || check_topic(mqtt, name, out->fixed, err));
}

static const void *compile(struct arena *arena, struct value given, struct step *step, struct error *err)
{
    struct mqtt_settings settings = {0};
    if (!fields_load(mqtt_fields, given, arena, &settings, err))
        return NULL;
    struct mqtt *mqtt = ARENA_NEW(arena, mqtt);
    mqtt->flags = (uint64_t)settings.qos | (settings.retained ? MESSAGE_RETAIN : 0);
    mqtt->is_local = !step->outbox_name.len;
    if (mqtt->is_local)
        step->outbox_name = REPUBLISH_OUTBOX;
    bool compiled =
        compile_topic(mqtt, arena, "topic", settings.topic, &mqtt->topic, err) &&
        compile_topic(mqtt, arena, "resendDestination", settings.resend_topic, &mqtt->resend_topic, err) &&
        dynamic_map_compile(arena, settings.properties, GO_TEXT, &mqtt->properties, err);
    return compiled ? mqtt : NULL;
}

static bool render(const struct sending *sending, struct row *row, struct error *err)
{
    const struct mqtt *mqtt = sending->own;
    const struct dynamic *topic =
        sending->is_resent && mqtt->resend_topic.fixed.data ? &mqtt->resend_topic : &mqtt->topic;
    struct message *message = &row->message;
    message->flags |= mqtt->flags;
    return dynamic_render(topic, sending, &message->topic, err) &&
           (!topic->template || check_topic(mqtt, topic->name, message->topic, err)) &&
           dynamic_map_render(mqtt->properties, sending, &message->properties, err) &&
           sending_encode(sending, mqtt->is_local ? &message->payload : &row->body, err);
}

static bool publish(const struct sending *sending, struct error *err)
{
    const struct mqtt *mqtt = sending->own;
    if (!mqtt->is_local)
        return sending_forward(sending, render, mqtt->resend_topic.fixed.data, err);
    struct row row = sending_row(sending);
    if (!render(sending, &row, err))
        return false;
    steps_send(sending->emission, sending->step->outbox, &row);
    engine_pass_on(sending->emission, &row.message);
    return true;
}

const struct sink_type mqtt_sink = {"mqtt", compile, publish};
