#pragma once

#include "apid/stream/making.h"

MUST_USE bool make_influx(struct making *making);
MUST_USE bool make_influx2(struct making *making);
