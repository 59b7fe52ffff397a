#include "proto/kinds/rabbitmq.h"

#include "common/template.h"
#include "proto/kinds/url.h"

#define OPTION(...) FIELD(rabbitmq_config, __VA_ARGS__)

static const struct field connector_fields[] = {
    OPTION(server, .required = true, .check = endpoint_check, .doc = "The host, or host:port."),
    OPTION(port, .min = 1, .max = UINT16_MAX, .doc = "If server names none; 5672, or 5671 with TLS."),
    OPTION(username, .required = true, .max = 1024, .doc = "Logs in with PLAIN."),
    OPTION(password, .required = true, .secret = true, .max = 16 * KIB, .doc = "The user's password."),
    OPTION(virtual_host, .preset = "/", .min = 1, .max = AMQP_NAME_MAX_LEN, .doc = "The virtual host."),
    OPTION(ssl, .fields = ssl_fields, .doc = "TLS."),
    OPTION(timeout, .preset = "15s", .min = 1, .doc = "Longest wait for a connection and its login."),
    OPTION(heartbeat, .preset = "30s", .min = 1000, .max = UINT16_MAX * 1000,
           .doc = "A connection that is silent for twice as long is given up."),
    OPTION(pool_size, .preset = "8", .min = 1, .max = 1024,
           .doc = "Most connections from one worker. An action uses one at a time."),
    {0},
};

#define PARAMETER(...) FIELD(rabbitmq_parameters, __VA_ARGS__)

static const struct field parameter_fields[] = {
    PARAMETER(exchange, .required = true, .max = AMQP_NAME_MAX_LEN,
              .doc = "An exchange that exists; empty for the default one, which routes by queue name."),
    PARAMETER(routing_key, .required = true, .max = TEMPLATE_MAX_LEN, .doc = "A template."),
    PARAMETER(payload_template, .max = TEMPLATE_MAX_LEN, .doc = "Without it the row is sent as it is."),
    PARAMETER(delivery_mode, .choices = CHOICES("non_persistent", "persistent"), .preset = "persistent",
              .doc = "Only a persistent message in a durable queue outlasts the broker's restart."),
    PARAMETER(wait_for_publish_confirmations, .preset = "true", .fixed = true,
              .doc = "A row is delivered once the broker has confirmed it."),
    PARAMETER(publish_confirmation_timeout, .preset = "30s", .min = 1,
              .doc = "Longest wait for the confirmations of one batch."),
    {0},
};

#define SOURCE(...) FIELD(rabbitmq_source, __VA_ARGS__)

static const struct field source_fields[] = {
    SOURCE(queue, .required = true, .min = 1, .max = AMQP_NAME_MAX_LEN, .doc = "A queue that exists."),
    SOURCE(prefetch_count, .preset = "500", .min = 1, .max = UINT16_MAX,
           .doc = "Most messages that are taken and not yet on Weir's disk."),
    SOURCE(no_ack, .preset = "false", .fixed = true, .doc = "A message is acknowledged once it is on disk."),
    {0},
};

static bool check_connector(const void *loaded, struct error *err)
{
    return ssl_check(&((const struct rabbitmq_config *)loaded)->ssl, err);
}

static bool check_parameters(const void *loaded, struct error *err)
{
    return !strstr(((const struct rabbitmq_parameters *)loaded)->exchange, "${") ||
           error_set(err, ERR_INVALID, "parameters.exchange: takes no placeholder; vary the routing_key");
}

const struct kind rabbitmq_kind = {
    .names = CHOICES("rabbitmq"),
    .driver = "rabbitmq",
    .connector_fields = connector_fields,
    .connector_size = sizeof(struct rabbitmq_config),
    .parameter_fields = parameter_fields,
    .parameter_size = sizeof(struct rabbitmq_parameters),
    .source_fields = source_fields,
    .source_size = sizeof(struct rabbitmq_source),
    .check_connector = check_connector,
    .check_parameters = check_parameters,
    .keeps_backlog = true,
    .ordered = true,
    .natural_batch = 1000,
};
