#include "apid/model/v1_brokers.h"

const struct move v1_mqtt_moves[] = {
    {"broker_address", CONFIG, "server"},
    {"client_id", CONFIG, "clientid"},
    {"clean_start", CONFIG, "clean_start"},
    {"username", CONFIG, "username"},
    {"password", CONFIG, "password"},
    {"max_inflight", CONFIG, "max_inflight"},
    {"protocol", CONFIG, "proto_ver", .renames = CHOICES("v31", "v3", "v311", "v4", "v5", "v5", "v50", "v5")},
    {"ssl", CONFIG, "ssl"},
    {"topic_prefix", PARAMETERS, "topic_prefix"},
    {"topic_template", PARAMETERS, "topic"},
    {"qos_override", PARAMETERS, "qos"},
    {"retain_override", PARAMETERS, "retain"},
    {"max_batch_size", RESOURCE_OPTS, "batch_size"},
    {"linger_ms", RESOURCE_OPTS, "batch_time", .milliseconds = true},
    {0},
};

struct bridge {
    int64_t keep_alive_secs;
};

const struct field v1_mqtt_fields[] = {
    FIELD(bridge, keep_alive_secs, .preset = "60", .max = UINT16_MAX, .doc = "Time between pings."),
    {0},
};

/* Gives each member of `defaults` to a section that lacks it, or has it as null. */
static void complete(struct arena *arena, struct value *section, struct value defaults)
{
    EACH_MEMBER(each, defaults)
        if (!value_is_set(value_find(*section, each->key)))
            *section = value_with(arena, *section, each->key.data, each->value);
}

/* A batch needs both a size and a time. */
static void complete_batching(struct arena *arena, struct value *opts)
{
    if (value_is_set(value_get(*opts, "batch_size")) || value_is_set(value_get(*opts, "batch_time")))
        complete(arena, opts,
                 OBJECT(arena, {"batch_size", value_int(100)}, {"batch_time", value_text("10ms")}));
}

static void take_scheme(struct arena *arena, struct value *config)
{
    struct bytes address = value_bytes(value_get(*config, "server"));
    bool is_secure = bytes_start(address, BYTES("mqtts://"));
    if (!is_secure && !bytes_start(address, BYTES("mqtt://")))
        return;
    bytes_cut(&address, ':');
    *config = value_with(arena, *config, "server", value_string(bytes_skip(address, 2)));
    if (is_secure)
        *config = value_with(arena, *config, "ssl",
                             value_with(arena, value_get(*config, "ssl"), "enable", value_bool(true)));
}

bool v1_finish_mqtt(struct arena *arena, struct value others, struct value *sections, struct error *err)
{
    struct bridge bridge = {0};
    if (!fields_load_at("config", v1_mqtt_fields, others, arena, &bridge, err))
        return false;
    take_scheme(arena, &sections[CONFIG]);
    complete(
        arena, &sections[CONFIG],
        OBJECT(arena, {"keepalive", value_text(arena_printf(arena, "%ds", (int)bridge.keep_alive_secs))}));
    complete(arena, &sections[PARAMETERS],
             OBJECT(arena, {"topic_prefix", value_text("")}, {"qos", value_text("keep")},
                    {"retain", value_text("keep")}));
    complete_batching(arena, &sections[RESOURCE_OPTS]);
    return true;
}

const struct move v1_kafka_moves[] = {
    {"bootstrap_servers", CONFIG, "bootstrap_hosts"},
    {"client_id", CONFIG, "client_id"},
    {"authentication", CONFIG, "authentication"},
    {"ssl", CONFIG, "ssl"},
    {"topic_template", PARAMETERS, "topic"},
    {"acks", PARAMETERS, "required_acks",
     .renames = CHOICES("all", "all_isr", "-1", "all_isr", "1", "leader_only", "0", "none")},
    {"partitions", PARAMETERS, "partitions"},
    {"batch_max_bytes", PARAMETERS, "max_batch_bytes"},
    {"batch_max_records", RESOURCE_OPTS, "batch_size"},
    {0},
};

struct producer {
    const char *partition_key_field;
};

const struct field v1_kafka_fields[] = {
    FIELD(producer, partition_key_field, .min = 1,
          .doc = "The row's field that is the key; else the client id."),
    {0},
};

bool v1_finish_kafka(struct arena *arena, struct value others, struct value *sections, struct error *err)
{
    struct producer producer = {0};
    if (!fields_load_at("config", v1_kafka_fields, others, arena, &producer, err))
        return false;
    const char *field = producer.partition_key_field;
    if (field)
        sections[PARAMETERS] =
            value_with(arena, sections[PARAMETERS], "message",
                       OBJECT(arena, {"key", value_text(arena_printf(arena, "${%s}", field))}));
    complete_batching(arena, &sections[RESOURCE_OPTS]);
    return true;
}
