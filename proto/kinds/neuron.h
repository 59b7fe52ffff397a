/* neuron: the options of a connector to the Neuron gateway. Its actions and sources have none. */
#pragma once

#include "proto/kind.h"

struct neuron_config {
    const char *url;
};

extern const struct kind neuron_kind;
