#include "proto/kinds/pulsar.h"

bool pulsar_topic_parse(struct bytes text, struct pulsar_topic *out, struct error *err)
{
    *out = (struct pulsar_topic){BYTES("persistent"), BYTES("public"), BYTES("default"), text};
    if (bytes_contain(text, BYTES("${")))
        return error_set(err, ERR_INVALID, "cannot hold a placeholder; make an action for each topic");
    if (bytes_contain(text, BYTES("://"))) {
        out->domain = bytes_cut(&out->name, ':');
        out->name = bytes_skip(out->name, 2);
    }
    if (bytes_contain(text, BYTES("/"))) {
        out->tenant = bytes_cut(&out->name, '/');
        out->namespace = bytes_cut(&out->name, '/');
    }
    return ((bytes_is(out->domain, "persistent") || bytes_is(out->domain, "non-persistent")) &&
            out->tenant.len && out->namespace.len && out->name.len) ||
           error_set(err, ERR_INVALID, "expected a name, or persistent://tenant/namespace/name");
}

static bool check_topic(struct bytes text, struct error *err)
{
    struct pulsar_topic topic;
    return pulsar_topic_parse(text, &topic, err);
}

static const struct field login_fields[] = {
    DATABASE_ACCESS(token, "jwt", .secret = true, .min = 1, .check = database_check_token, .doc = "A token."),
    DATABASE_LOGIN(database_access, ),
    {0},
};

static const struct field connector_fields[] = {
    DATABASE_SERVER("servers", "server", "8080"),
    DATABASE_OPTION(access, "authentication", .fields = login_fields, .doc = "How to log in."),
    DATABASE_TRANSPORT,
    {0},
};

static const struct field message_fields[] = {
    FIELD(pulsar_message, key, .preset = "${clientid}", .max = TEMPLATE_MAX_LEN,
          .doc = "A template for the key. An empty one is left out."),
    FIELD(pulsar_message, value, .preset = "${.}", .max = TEMPLATE_MAX_LEN,
          .doc = "A template for the message, which must be text."),
    {0},
};

#define PARAMETER(...) FIELD(pulsar_parameters, __VA_ARGS__)

static const struct field parameter_fields[] = {
    PARAMETER(pulsar_topic, .required = true, .max = 1024, .check = check_topic,
              .doc = "A topic that exists, as in persistent://public/default/readings."),
    PARAMETER(message, .fields = message_fields, .doc = "What is made of each row."),
    PARAMETER(strategy, .choices = CHOICES("roundrobin", "random"), .preset = "roundrobin",
              .doc = "With either, the broker deals messages out to the partitions that it owns."),
    {0},
};

static bool check_connector(const void *loaded, struct error *err)
{
    const char *server = ((const struct database_config *)loaded)->server;
    if (bytes_start(bytes_of(server), BYTES("pulsar:")) && strstr(server, "://"))
        return error_set(err, ERR_INVALID, "servers: give the broker's web service, as in http://host:8080");
    return database_check_config(loaded, err);
}

const struct kind pulsar_kind = {
    .names = CHOICES("pulsar", "pulsar_producer"),
    DATABASE_KIND("pulsar", connector_fields, pulsar_parameters, parameter_fields),
    .check_connector = check_connector,
    .natural_batch = 1000,
};
