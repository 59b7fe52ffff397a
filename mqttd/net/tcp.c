#include <sys/socket.h>
#include <unistd.h>

#include "mqttd/net/connection.h"

static ssize_t tcp_read(struct connection *connection, char *into, size_t room)
{
    return recv(connection->fd, into, room, 0);
}

static ssize_t tcp_write(struct connection *connection, struct bytes data)
{
    return send(connection->fd, data.data, data.len, MSG_NOSIGNAL);
}

/* Closing over unread input would reset the connection, and could cost the client our last words. */
void tcp_close_socket(int fd)
{
    recv(fd, NULL, 1 * MIB, MSG_TRUNC);
    close(fd);
}

static void tcp_close(struct connection *connection)
{
    tcp_close_socket(connection->fd);
}

const struct transport tcp_transport = {.read = tcp_read, .write = tcp_write, .close = tcp_close};
