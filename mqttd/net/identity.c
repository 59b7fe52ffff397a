#include "mqttd/net/identity.h"

#include "mqttd/net/stream.h"

struct remote connection_local(const struct connection *connection)
{
    const struct stream *stream = stream_of(connection);
    if (stream && stream->proxy.port)
        return stream->proxy;
    struct sockaddr_storage address = {0};
    getsockname(connection->fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    return remote_of(&address);
}

const char *connection_certificate_name(const struct connection *connection)
{
    const struct stream *stream = stream_of(connection);
    return stream ? stream->certificate_name : NULL;
}
