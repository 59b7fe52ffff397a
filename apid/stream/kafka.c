#include "apid/stream/kafka.h"

struct cluster {
    const char *brokers, *username, *password;
    unsigned login;
};

static const struct field cluster_fields[] = {
    FIELD(cluster, brokers, .required = true),
    FIELD_AS(cluster, login, "saslAuthType",
             .choices = CHOICES("none", "plain", "scram", "scram-sha-256", "scram-sha-512")),
    FIELD_AS(cluster, username, "saslUserName"),
    FIELD(cluster, password, .alias = "saslPassword", .secret = true),
    {0},
};

/* Brokers have no scheme, so any property of TLS that is set turns it on. */
static bool take_cluster(struct making *making, const char *kind)
{
    static const char *const mechanisms[] = {NULL, "plain", "scram_sha_512", "scram_sha_256",
                                             "scram_sha_512"};
    struct arena *arena = making->arena;
    struct cluster cluster = {0};
    bool is_asked_for = value_is_true(value_get(making->settings, "tls"));
    struct value ssl;
    if (value_get(making->settings, "tls").type == VALUE_BOOL)
        pass_on(making, "tls", UNDEFINED);
    if (!take(making, cluster_fields, &cluster) || !take_tls(making, true, &ssl))
        return false;
    if (cluster.login && (!cluster.username || !cluster.password))
        return error_set(making->err, ERR_INVALID, "saslAuthType: needs saslUserName and password");
    bool is_secure = is_asked_for || value_is_set(value_get(ssl, "cacertfile")) ||
                     value_is_set(value_get(ssl, "certfile")) ||
                     bytes_is(value_bytes(value_get(ssl, "verify")), "verify_none");
    struct value login =
        OBJECT(arena, {"mechanism", value_text(mechanisms[cluster.login])},
               {"username", value_text(cluster.username)}, {"password", value_text(cluster.password)});
    *making->target = (struct sink_target){kind,
                                           OBJECT(arena, {"bootstrap_hosts", value_text(cluster.brokers)},
                                                  {"authentication", cluster.login ? login : UNDEFINED},
                                                  {"ssl", is_secure ? ssl : UNDEFINED}),
                                           .address = value_text(cluster.brokers)};
    return true;
}

struct producing {
    int64_t acks;
    struct value attempts, compression, bytes;
};

static const struct field producing_fields[] = {
    FIELD_AS(producing, acks, "requiredACKs", .preset = "-1", .min = -1, .max = 1),
    FIELD_AS(producing, attempts, "maxAttempts"),
    FIELD(producing, compression),
    FIELD_AS(producing, bytes, "batchBytes"),
    {0},
};

bool make_kafka_sink(struct making *making)
{
    static const char *const acks[] = {"all_isr", "none", "leader_only"};
    struct producing given = {0};
    if (!take_cluster(making, "kafka") || !take(making, producing_fields, &given))
        return false;
    struct value topic = value_get(making->settings, "topic");
    bool is_dynamic = bytes_contain(value_bytes(topic), BYTES("{{"));
    bool compresses = !bytes_is_nocase(value_bytes(given.compression), "none");
    making->target->parameters =
        OBJECT(making->arena, {"topic", is_dynamic ? value_text("${topic}") : topic},
               {"required_acks", value_text(acks[given.acks + 1])}, {"max_attempts", given.attempts},
               {"compression", compresses ? given.compression : UNDEFINED}, {"max_batch_bytes", given.bytes});
    return true;
}

struct consuming {
    struct value group, bytes;
};

static const struct field consuming_fields[] = {
    FIELD_AS(consuming, group, "groupID"),
    FIELD_AS(consuming, bytes, "maxBytes"),
    {0},
};

bool make_kafka_source(struct making *making, struct value datasource)
{
    struct consuming given = {0};
    if (!take_cluster(making, "kafka_consumer") || !take(making, consuming_fields, &given))
        return false;
    making->target->parameters = OBJECT(making->arena, {"topic", datasource}, {"group_id", given.group},
                                        {"max_batch_bytes", given.bytes});
    return datasource.len ||
           error_set(making->err, ERR_INVALID, "DATASOURCE: is required, to name the topic");
}
