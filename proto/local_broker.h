/* local_broker: tells the addresses that mean Weir's own broker, which needs no socket to reach. */
#pragma once

#include "common/settings.h"

/* For "tcp://host:port" or "host:port": this host at port 1883, or one of Weir's plain or TLS listeners. */
bool broker_is_local(const struct settings *settings, struct bytes server);
