#include "proto/kinds/rocketmq.h"

#include <ctype.h>

#include "common/template.h"

static bool check_name(struct bytes name, struct error *err)
{
    for (size_t i = 0; i < name.len; i++)
        if (!isalnum((unsigned char)name.data[i]) && !strchr("_-%|", name.data[i]))
            return error_set(err, ERR_INVALID,
                             "holds only letters, digits, _, -, %% and |, and no placeholder");
    return true;
}

static bool check_strategy(struct bytes text, struct error *err)
{
    return bytes_is(text, "roundrobin") || bytes_is(text, "key_dispatch") ||
           bytes_contain(text, BYTES("${")) ||
           error_set(err, ERR_INVALID,
                     "expected roundrobin, key_dispatch, or a template such as ${clientid}");
}

const char *rocketmq_dispatch_key(const struct rocketmq_parameters *parameters)
{
    if (strcmp(parameters->strategy, "roundrobin") == 0)
        return NULL;
    return strcmp(parameters->strategy, "key_dispatch") == 0 ? parameters->key : parameters->strategy;
}

#define OPTION(...) FIELD(rocketmq_config, __VA_ARGS__)

static const struct field connector_fields[] = {
    FRAMED_OPTIONS(rocketmq_config,
                   "Name servers as host or host:port, with commas between. The port is 9876."),
    OPTION(namespace, .max = ROCKETMQ_NAME_MAX_LEN, .check = check_name,
           .doc = "Goes before each topic, with a %."),
    OPTION(access_key, .max = 1024, .doc = "The user of the brokers' ACL."),
    OPTION(secret_key, .secret = true, .max = 1024, .doc = "Signs each request."),
    OPTION(security_token, .secret = true, .max = 16 * KIB, .doc = "Goes with temporary keys."),
    {0},
};

#define PARAMETER(...) FIELD(rocketmq_parameters, __VA_ARGS__)

static const struct field parameter_fields[] = {
    PARAMETER(topic, .required = true, .min = 1, .max = ROCKETMQ_NAME_MAX_LEN, .check = check_name,
              .doc = "A topic that exists."),
    PARAMETER(template, .max = TEMPLATE_MAX_LEN, .doc = "The message. Without it the row is sent as it is."),
    PARAMETER(key, .min = 1, .max = TEMPLATE_MAX_LEN,
              .doc = "A template for the message's keys. Without it, the idempotency key."),
    PARAMETER(tag, .max = TEMPLATE_MAX_LEN, .doc = "A template for the tag. An empty one is left out."),
    PARAMETER(strategy, .preset = "roundrobin", .max = TEMPLATE_MAX_LEN, .check = check_strategy,
              .doc = "What chooses the queue: roundrobin, key_dispatch, or the text of a template."),
    PARAMETER(refresh_interval, .preset = "30s", .min = 1, .doc = "How long a topic's route is kept."),
    {0},
};

static bool check_connector(const void *loaded, struct error *err)
{
    const struct rocketmq_config *config = loaded;
    bool has_user = bytes_of(config->access_key).len;
    if (has_user != (bytes_of(config->secret_key).len > 0))
        return error_set(err, ERR_INVALID, "access_key: goes together with secret_key");
    if (!has_user && bytes_of(config->security_token).len)
        return error_set(err, ERR_INVALID, "access_key: is required with security_token");
    return ssl_check(&config->framed.ssl, err);
}

static bool check_parameters(const void *loaded, struct error *err)
{
    const struct rocketmq_parameters *parameters = loaded;
    return parameters->key || strcmp(parameters->strategy, "key_dispatch") != 0 ||
           error_set(err, ERR_INVALID, "parameters.key: is required with key_dispatch");
}

const struct kind rocketmq_kind = {
    .names = CHOICES("rocketmq"),
    .driver = "rocketmq",
    .connector_fields = connector_fields,
    .connector_size = sizeof(struct rocketmq_config),
    .parameter_fields = parameter_fields,
    .parameter_size = sizeof(struct rocketmq_parameters),
    .check_connector = check_connector,
    .check_parameters = check_parameters,
    .ordered = true,
    .natural_batch = 1000,
};
