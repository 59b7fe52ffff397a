/* identity: what a connection's listener knows about it. The listener's name (tcp, tls, ws or wss) is
 * connection->listener->name, and the client's address, also behind a proxy, is connection->remote. */
#pragma once

#include "mqttd/net/connection.h"

/* The address that the client connected to: the proxy's, if it came through one. */
struct remote connection_local(const struct connection *connection);

/* The common name in the client's verified certificate: UTF-8 without NUL, lent until the connection is
 * closed. NULL without one. */
const char *connection_certificate_name(const struct connection *connection);
