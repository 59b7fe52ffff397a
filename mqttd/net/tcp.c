#include <sys/socket.h>

#include "mqttd/net/connection.h"
#include "mqttd/net/linger.h"

static ssize_t tcp_read(struct connection *connection, char *into, size_t room)
{
    return recv(connection->fd, into, room, 0);
}

static ssize_t tcp_write(struct connection *connection, struct bytes data)
{
    return send(connection->fd, data.data, data.len, MSG_NOSIGNAL);
}

static void tcp_close(struct connection *connection)
{
    linger_and_close(connection->fd);
}

const struct transport tcp_transport = {.read = tcp_read, .write = tcp_write, .close = tcp_close};
