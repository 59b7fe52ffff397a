/* connection: buffered TCP sockets on 127.0.0.1, all served by one epoll. */
#pragma once

#include <openssl/types.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct connection;

/* Is lent all unread bytes and the time of their arrival. Returns how many it used; the rest come again. */
typedef size_t (*connection_reader)(struct connection *connection, const char *data, size_t size,
                                    int64_t time);

struct buffer {
    char *data;
    size_t size, capacity;
};

struct connection {
    int fd;
    SSL *tls; /* or NULL */
    enum { DIALLED, LISTENING, ACCEPTED } kind;
    connection_reader reader;
    void *owner;  /* the reader's to use */
    bool blocked; /* the socket is full, and `out` holds the rest */
    struct buffer in, out;
};

void connections_start(void);

/* Lives until exit. The run fails if the other side closes it. */
struct connection *connection_dial(uint16_t port, bool tls, connection_reader reader, void *owner);

/* Accepts connections for the reader. Each is freed when the other side closes it. */
void connection_listen(int fd, connection_reader reader);

/* Copies the data for the next flush, which follows each call of the reader by itself. */
void connection_queue(struct connection *connection, const void *data, size_t size);

/* Writes at once, and copies only what the socket does not take. `more` promises another write right away,
 * so that TCP may pack the two: its cost for each segment is most of what the load spends. */
void connection_send(struct connection *connection, const void *data, size_t size, bool more);

/* Sends TCP's acknowledgement now, so that a peer with Nagle's algorithm on does not wait 40 ms for it. */
void connection_acknowledge(const struct connection *connection);

/* Serves what is ready, after waiting at most this long for something to be. */
void connections_poll(int timeout_ms);
