/* connection: a client's stream of bytes.
 *
 * All connections share one epoll set and one read buffer. A connection has buffers of its own only while
 * bytes wait in them, and what it is given in one turn leaves in one write. */
#pragma once

#include "mqttd/net/listener.h"
#include "mqttd/parcel.h"

struct connection {
    struct listener *listener;
    struct traffic *traffic; /* NULL while nothing waits */
    int fd;
    struct remote remote;
    uint8_t watched;  /* epoll events */
    bool paused : 1;  /* its input is left unread */
    bool resumed : 1; /* what it left is to be offered again */
    bool blocked : 1; /* the socket takes no more for now */
    bool starved : 1; /* its owner was told that there is no room */
    bool deaf : 1;    /* a write failed; its input is still read to the end */
    bool closing : 1;
};

/* None of these is called from within a function below. */
struct connection_handlers {
    /* Returns how much it used. The rest is offered again, with whatever follows. */
    size_t (*receive)(struct connection *connection, struct bytes input);
    void (*drained)(struct connection *connection); /* there is room again */
    void (*lost)(struct connection *connection);    /* the far end is gone: close it */
    void (*closed)(struct connection *connection);  /* its memory may be freed */
};

MUST_USE bool connections_start(const struct connection_handlers *handlers, struct error *err);
void connections_flush(void); /* now, rather than at the end of the turn */

/* `connection` is zeroed memory of the caller's. */
void connection_open(struct connection *connection, struct listener *listener, int fd, struct remote remote);
void connection_close(struct connection *connection); /* at the end of the turn, after one last write */

/* Has the kernel look for a far end that vanished, which a silent connection would never show. */
void connection_keep_alive(struct connection *connection);

void connection_pause(struct connection *connection);
void connection_resume(struct connection *connection);
bool connection_has_input(const struct connection *connection); /* that was left unused */

/* Append to this at once. A connection whose output piles up is not read until it drains. */
struct buffer *connection_output(struct connection *connection);
/* Whether another message may be added. After false, `drained` is called when that changes. */
bool connection_has_room(struct connection *connection);
/* Appends a payload, given room. A large one is held and written from where it lies. */
void connection_add_payload(struct connection *connection, struct parcel *parcel);
