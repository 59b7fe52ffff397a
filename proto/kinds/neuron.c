#include "proto/kinds/neuron.h"

#include "proto/kinds/url.h"

static bool check_url(struct bytes text, struct error *err)
{
    struct endpoint endpoint;
    return bytes_start(text, BYTES("ipc:///")) ||
           (bytes_start(text, BYTES("tcp://")) &&
            endpoint_parse(bytes_skip(text, strlen("tcp://")), &endpoint, err) && endpoint.port) ||
           error_set(err, ERR_INVALID, "expected tcp://host:port or ipc:///path");
}

static const struct field connector_fields[] = {
    FIELD(neuron_config, url, .preset = "tcp://127.0.0.1:7081", .max = 300, .check = check_url,
          .doc = "Where Neuron's eKuiper plugin listens."),
    {0},
};

static const struct field no_fields[] = {{0}};

const struct kind neuron_kind = {
    .names = CHOICES("neuron"),
    .driver = "neuron",
    .connector_fields = connector_fields,
    .connector_size = sizeof(struct neuron_config),
    .parameter_fields = no_fields,
    .source_fields = no_fields,
    .ordered = true,
    .exclusive = true,
    .natural_batch = 100,
};
