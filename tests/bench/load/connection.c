#include "connection.h"

#include "base.h"
#include "tls.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

enum { READ_SIZE = 128 << 10, MAX_BUFFER = 64 << 20, MAX_EVENTS = 256 };

static int poller;

static void append(struct buffer *buffer, const void *data, size_t size)
{
    if (!size)
        return;
    if (buffer->size + size > buffer->capacity) {
        buffer->capacity = 2 * (buffer->size + size);
        buffer->data = buffer->size + size <= MAX_BUFFER ? realloc(buffer->data, buffer->capacity) : NULL;
        if (!buffer->data)
            fail("cannot hold %zu bytes for one connection", buffer->size + size);
    }
    memcpy(buffer->data + buffer->size, data, size);
    buffer->size += size;
}

static void consume(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (size)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

void connections_start(void)
{
    poller = epoll_create1(0);
    if (poller < 0)
        fail("epoll: %s", strerror(errno));
}

static void watch(struct connection *connection, int operation)
{
    struct epoll_event event = {.events = EPOLLIN | (connection->blocked ? EPOLLOUT : 0),
                                .data.ptr = connection};
    if (epoll_ctl(poller, operation, connection->fd, &event) < 0)
        fail("epoll: %s", strerror(errno));
}

static void switch_on(int fd, int tcp_option)
{
    setsockopt(fd, IPPROTO_TCP, tcp_option, &(int){1}, sizeof(int));
}

static struct connection *adopt(struct connection settings)
{
    struct connection *connection = allocate(1, sizeof *connection);
    *connection = settings;
    switch_on(connection->fd, TCP_NODELAY);
    watch(connection, EPOLL_CTL_ADD);
    return connection;
}

struct connection *connection_dial(uint16_t port, bool tls, connection_reader reader, void *owner)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    if (fd < 0 || connect(fd, (struct sockaddr *)&address, sizeof address) < 0)
        fail("cannot connect to port %u: %s", port, strerror(errno));
    /* Reset at exit: thousands of ports in TIME_WAIT would starve the next run. */
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &(struct linger){.l_onoff = 1}, sizeof(struct linger));
    struct connection *connection =
        adopt((struct connection){.fd = fd, .kind = DIALLED, .reader = reader, .owner = owner});
    connection->tls = tls ? tls_connect(fd) : NULL;
    return connection;
}

void connection_listen(int fd, connection_reader reader)
{
    adopt((struct connection){.fd = fd, .kind = LISTENING, .reader = reader});
}

void connection_acknowledge(const struct connection *connection)
{
    switch_on(connection->fd, TCP_QUICKACK);
}

/* Returns how much the socket took. A broken socket is left for the next read to find. */
static size_t write_some(struct connection *connection, const void *data, size_t size, bool more)
{
    ssize_t result = send(connection->fd, data, size, MSG_DONTWAIT | MSG_NOSIGNAL | (more ? MSG_MORE : 0));
    size_t taken = result < 0 ? 0 : (size_t)result;
    if (connection->blocked != (taken < size)) {
        connection->blocked = taken < size;
        watch(connection, EPOLL_CTL_MOD);
    }
    return taken;
}

void connection_queue(struct connection *connection, const void *data, size_t size)
{
    if (connection->tls)
        data = tls_seal(connection->tls, data, &size);
    append(&connection->out, data, size);
}

static void flush(struct connection *connection)
{
    struct buffer *out = &connection->out;
    if (out->size)
        consume(out, write_some(connection, out->data, out->size, false));
}

void connection_send(struct connection *connection, const void *data, size_t size, bool more)
{
    if (connection->tls)
        data = tls_seal(connection->tls, data, &size);
    size_t taken = connection->out.size ? 0 : write_some(connection, data, size, more);
    append(&connection->out, (const char *)data + taken, size - taken);
}

/* False once the other side has closed. */
static bool receive(struct connection *connection)
{
    static char wire[READ_SIZE];
    ssize_t result = recv(connection->fd, wire, sizeof wire, MSG_DONTWAIT);
    if (result <= 0)
        return result < 0 && errno == EAGAIN;

    size_t size = (size_t)result;
    const char *data = connection->tls ? tls_open(connection->tls, wire, &size) : wire;
    struct buffer *in = &connection->in;
    if (in->size) {
        append(in, data, size);
        consume(in, connection->reader(connection, in->data, in->size, now()));
    } else {
        size_t used = connection->reader(connection, data, size, now());
        append(in, data + used, size - used);
    }
    return true;
}

static void drop(struct connection *connection)
{
    if (connection->kind == DIALLED)
        fail("the broker closed a connection");
    close(connection->fd);
    free(connection->in.data);
    free(connection->out.data);
    free(connection);
}

static void accept_one(const struct connection *listener)
{
    int fd = accept(listener->fd, NULL, NULL);
    if (fd < 0)
        fail("accept: %s", strerror(errno));
    adopt((struct connection){.fd = fd, .kind = ACCEPTED, .reader = listener->reader});
}

void connections_poll(int timeout_ms)
{
    struct epoll_event events[MAX_EVENTS];
    int count = epoll_wait(poller, events, MAX_EVENTS, timeout_ms);
    for (int i = 0; i < count; i++) {
        struct connection *connection = events[i].data.ptr;
        if (connection->kind == LISTENING)
            accept_one(connection);
        else if (receive(connection))
            flush(connection);
        else
            drop(connection);
    }
}
