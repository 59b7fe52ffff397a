/* The kafka sink. Its row has the topic, the key as its payload, and the headers as its user properties. */
#include "ruled/sinks/type.h"

struct kafka_settings {
    const char *topic, *key;
    struct text_map headers;
};

static const struct field kafka_fields[] = {
    FIELD(kafka_settings, topic, .required = true),
    FIELD(kafka_settings, key),
    FIELD(kafka_settings, headers, .max = 256),
    {0},
};

struct kafka {
    struct dynamic topic, key;
    struct dynamic_map headers;
};

static const void *compile(struct arena *arena, struct value given, struct step *step, struct error *err)
{
    (void)step;
    struct kafka_settings settings = {0};
    struct kafka *kafka = ARENA_NEW(arena, kafka);
    bool compiled = fields_load(kafka_fields, given, arena, &settings, err) &&
                    dynamic_compile(arena, "topic", settings.topic, GO_TEXT, &kafka->topic, err) &&
                    dynamic_compile(arena, "key", settings.key, GO_TEXT, &kafka->key, err) &&
                    dynamic_map_compile(arena, settings.headers, GO_TEXT, &kafka->headers, err);
    return compiled ? kafka : NULL;
}

static bool render(const struct sending *sending, struct row *row, struct error *err)
{
    const struct kafka *kafka = sending->own;
    struct message *message = &row->message;
    return dynamic_render(&kafka->topic, sending, &message->topic, err) &&
           dynamic_render(&kafka->key, sending, &message->payload, err) &&
           dynamic_map_render(kafka->headers, sending, &message->properties, err) &&
           sending_encode(sending, &row->body, err);
}

static bool produce(const struct sending *sending, struct error *err)
{
    return sending_forward(sending, render, false, err);
}

const struct sink_type kafka_sink = {"kafka", compile, produce};
