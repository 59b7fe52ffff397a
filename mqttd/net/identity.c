#include "mqttd/net/identity.h"

struct remote connection_local(const struct connection *connection)
{
    struct sockaddr_storage address = {0};
    getsockname(connection->fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    return remote_of(&address);
}

const char *connection_certificate_name(const struct connection *connection)
{
    (void)connection;
    return NULL; /* TCP carries no certificate */
}
