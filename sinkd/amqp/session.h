/* session: one AMQP 0-9-1 connection with one channel, on the loop. librabbitmq is only its codec. */
#pragma once

#include <amqp.h>

#include "common/loop.h"
#include "proto/kinds/rabbitmq.h"
#include "sinkd/channel.h"

/* What every struct that stands for a RabbitMQ connector starts with. */
struct amqp_server {
    const struct rabbitmq_config *config;
    struct endpoint endpoint;
};

/* A method from the server, with its message if it carries one. It lasts for the handler's call. */
struct amqp_event {
    amqp_method_number_t id;
    void *method;
    amqp_basic_properties_t *properties;
    struct bytes body;
};

struct session;

struct session_handlers {
    /* First channel.open-ok, then all that is not the connection's own business. False if it has closed the
     * session. */
    bool (*event)(struct session *session, const struct amqp_event *event);
    /* Must close the session. `code` is the server's reply code, or 0. */
    void (*lost)(struct session *session, int code, const char *reason);
};

/* Lies in its owner's struct. The members are session.c's. */
struct session {
    const struct amqp_server *server;
    const struct session_handlers *handlers;
    struct channel *channel;
    struct buffer input, body;
    amqp_pool_t pool;
    struct amqp_event event;
    uint64_t body_len;
    size_t frame_max;
    struct timer deadline, pulse;
    struct error overdue;
    int silent_pulses;
    bool is_paused;
};

MUST_USE bool session_open(struct session *session, const struct amqp_server *server,
                           const struct session_handlers *handlers, struct error *err);
void session_close(struct session *session); /* accepts one that is zeroed or closed */

/* The session is lost, with this reason, unless this or session_relax() is called again in time. From
 * session_open() on, the connector's timeout runs. */
void session_expect(struct session *session, struct duration within, const char *reason);
void session_relax(struct session *session);

/* Stops reading, or goes on; heartbeats are still sent. Accepts a session that is closed. */
void session_pause(struct session *session, bool is_paused);

void session_send(struct session *session, amqp_method_number_t id, void *method);
/* Follows basic.publish. */
void session_send_content(struct session *session, amqp_basic_properties_t *properties, struct bytes body);

static inline amqp_bytes_t to_amqp(struct bytes b)
{
    return (amqp_bytes_t){b.len, (void *)(b.data ?: "")};
}

static inline struct bytes from_amqp(amqp_bytes_t b)
{
    return (struct bytes){b.bytes ?: "", b.len};
}
