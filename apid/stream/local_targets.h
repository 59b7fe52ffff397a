/* local_targets: the connectors of the file, image and neuron sinks. */
#pragma once

#include "apid/stream/making.h"

MUST_USE bool make_file(struct making *making);
MUST_USE bool make_image(struct making *making);
MUST_USE bool make_neuron(struct making *making);
