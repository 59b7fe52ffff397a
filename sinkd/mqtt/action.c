#include "sinkd/mqtt/action.h"

#include "common/topic.h"
#include "proto/kinds/mqtt.h"

struct action {
    const struct mqtt_parameters *parameters;
    const struct template *topic, *payload, *qos, *retain; /* NULL where there is none to render */
};

static bool compile(struct arena *arena, struct value text, enum template_place place,
                    const struct template **out, struct error *err)
{
    enum template_missing missing = place == PLACE_BODY ? MISSING_IS_EMPTY : MISSING_FAILS;
    bool is_needed = place == PLACE_BODY ? text.len > 0 : mqtt_is_template(text);
    return !is_needed || (*out = template_compile(arena, value_bytes(text), place, missing, err));
}

const void *action_prepare(void *connector, const void *loaded, struct setup *setup, struct error *err)
{
    (void)connector;
    struct action *action = ARENA_NEW(setup->arena, action);
    const struct mqtt_parameters *parameters = action->parameters = loaded;
    bool ready = compile(setup->arena, value_text(parameters->topic), PLACE_TEXT, &action->topic, err) &&
                 compile(setup->arena, value_text(parameters->payload), PLACE_BODY, &action->payload, err) &&
                 compile(setup->arena, parameters->qos, PLACE_TEXT, &action->qos, err) &&
                 compile(setup->arena, parameters->retain, PLACE_TEXT, &action->retain, err);
    return ready ? action : NULL;
}

/* Leaves *value as it is without a template. */
static bool render(const struct template *template, struct batch *batch, size_t index, struct value *value,
                   struct error *err)
{
    if (!template)
        return true;
    SCOPED(buffer) text = {0};
    const struct scope *scope = batch_scope(batch, index);
    bool rendered = template_render(template, scope, &text, err);
    *value = value_string(arena_copy(scope->arena, buffer_bytes(&text)));
    return rendered;
}

/* What a reply or the payload's reader needs. An expiry is left out, as the row may have waited. */
static struct bytes passed_properties(const struct row *row, bool has_same_payload, struct buffer *out)
{
    struct bytes rest = row->message.properties;
    for (struct property each; property_next(&rest, &each);)
        if (each.id == PROPERTY_CONTENT_TYPE || each.id == PROPERTY_RESPONSE_TOPIC ||
            each.id == PROPERTY_CORRELATION_DATA || each.id == PROPERTY_USER ||
            (each.id == PROPERTY_PAYLOAD_FORMAT && has_same_payload))
            buffer_add(out, each.whole);
    return buffer_bytes(out);
}

static bool render_topic(struct batch *batch, size_t index, struct buffer *out, struct error *err)
{
    const struct action *action = batch->action;
    const char *given = action->parameters->topic;
    struct value topic = value_string(given ? bytes_of(given) : batch_row(batch, index)->message.topic);
    if (!render(action->topic, batch, index, &topic, err))
        return false;
    buffer_add(out, bytes_of(action->parameters->topic_prefix));
    buffer_add(out, value_bytes(topic));
    return topic_check_name(buffer_bytes(out), err);
}

bool action_render(struct batch *batch, size_t index, struct mqtt_publish *out, struct error *err)
{
    const struct action *action = batch->action;
    const struct row *row = batch_row(batch, index);
    if (row->message.flags & ROW_RENDERED) {
        *out = (struct mqtt_publish){row->message.flags & MESSAGE_QOS, row->message.flags & MESSAGE_RETAIN,
                                     .topic = row->message.topic, .properties = row->message.properties,
                                     .payload = row->body};
        return true;
    }
    static struct buffer topic, properties;
    topic.len = properties.len = 0;
    uint64_t flags = row->message.flags;
    struct value payload = value_string(row->body), qos = action->parameters->qos,
                 retain = action->parameters->retain;
    qos = mqtt_is_kept(qos) ? value_uint(flags & MESSAGE_QOS) : qos;
    retain = mqtt_is_kept(retain) ? value_bool(flags & MESSAGE_RETAIN) : retain;
    if (!render_topic(batch, index, &topic, err))
        return error_prefix(err, "topic");
    if (!render(action->payload, batch, index, &payload, err) ||
        !render(action->qos, batch, index, &qos, err) || !render(action->retain, batch, index, &retain, err))
        return false;
    *out = (struct mqtt_publish){
        .topic = buffer_bytes(&topic),
        .payload = value_bytes(payload),
        .properties = passed_properties(row, flags & ROW_UNTOUCHED && !action->payload, &properties)};
    return mqtt_read_qos(qos, &out->qos, err) && mqtt_read_retain(retain, &out->retain, err);
}
