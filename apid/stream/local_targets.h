/* local_targets: the connectors of the file, image and neuron sinks, and of neuron streams. */
#pragma once

#include "apid/stream/making.h"

MUST_USE bool make_file(struct making *making);
MUST_USE bool make_image(struct making *making);
MUST_USE bool make_neuron(struct making *making);
MUST_USE bool make_neuron_source(struct making *making, struct value datasource);
