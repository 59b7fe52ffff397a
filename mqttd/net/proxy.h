/* proxy: the header of HAProxy's PROXY protocol, versions 1 and 2. */
#pragma once

#include "common/bytes.h"
#include "mqttd/net/remote.h"

/* False if `input` does not start with a header. Otherwise *size is the header's, or 0 while more must come.
 * The addresses are set only by a whole header that names some: a proxy's own health check does not. */
MUST_USE bool proxy_read(struct bytes input, size_t *size, struct remote *client, struct remote *proxy);
