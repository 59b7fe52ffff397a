#include "sinkd/redis/server.h"

#include "common/encode.h"
#include "common/loop.h"
#include "sinkd/channel.h"

enum { REPLY_MAX_LEN = 64 * MIB };

struct connection {
    struct server *server;
    struct channel *channel;
    redisReader *reader;
    size_t received; /* since the last whole reply */
    struct timer deadline;
    struct error overdue; /* what to say at the deadline */

    size_t greetings_left, replies_left;
    struct exchange *exchange; /* NULL while it is idle */
    struct node node;
};

static void add_header(struct buffer *out, char type, size_t number)
{
    buffer_add_char(out, type);
    encode_uint(out, number);
    buffer_add(out, BYTES("\r\n"));
}

void resp_count(struct buffer *out, size_t count)
{
    add_header(out, '*', count);
}

void resp_argument(struct buffer *out, struct bytes text)
{
    add_header(out, '$', text.len);
    buffer_add(out, text);
    buffer_add(out, BYTES("\r\n"));
}

void resp_command(struct buffer *out, const struct bytes *arguments, size_t count)
{
    resp_count(out, count);
    for (size_t i = 0; i < count; i++)
        resp_argument(out, arguments[i]);
}

static void hang_up(struct connection *connection, const char *reason)
{
    struct exchange *exchange = connection->exchange;
    if (!exchange)
        list_remove(&connection->server->idle, &connection->node);
    timer_stop(&connection->deadline);
    channel_free(connection->channel);
    if (exchange) {
        buffer_release(&exchange->request);
        exchange->done(exchange, reason);
    }
    redisReaderFree(connection->reader);
    free(connection);
}

static void await(struct connection *connection, struct duration limit, const char *overdue)
{
    error_set(&connection->overdue, ERR_UNAVAILABLE, "%s", overdue);
    timer_start(&connection->deadline, limit.ms);
}

static void send_request(struct connection *connection)
{
    struct exchange *exchange = connection->exchange;
    buffer_add(channel_output(connection->channel), buffer_bytes(&exchange->request));
    buffer_release(&exchange->request);
    connection->replies_left = exchange->replies;
    await(connection, connection->server->greeting->config->request_timeout,
          "no reply within request_timeout");
}

static void finish(struct connection *connection)
{
    if (connection->reader->pos < connection->reader->len) { /* the next request would take it for a reply */
        hang_up(connection, NULL);
        return;
    }
    struct exchange *exchange = TAKE(connection->exchange);
    timer_stop(&connection->deadline);
    list_append(&connection->server->idle, &connection->node);
    exchange->done(exchange, NULL);
}

/* Whether to read on. If not, the connection may be gone. */
static bool take_reply(struct connection *connection, const redisReply *reply)
{
    if (!connection->exchange || (connection->greetings_left && resp_error(reply))) {
        hang_up(connection, resp_error(reply));
        return false;
    }
    if (connection->greetings_left) {
        if (--connection->greetings_left == 0)
            send_request(connection);
        return true;
    }
    connection->exchange->reply(connection->exchange, reply);
    if (--connection->replies_left)
        return true;
    finish(connection);
    return false;
}

static void on_data(void *context, struct bytes data)
{
    struct connection *connection = context;
    connection->received += data.len;
    if (connection->received > REPLY_MAX_LEN) {
        hang_up(connection, "a reply is over 64MB");
        return;
    }
    redisReaderFeed(connection->reader, data.data, data.len);
    for (void *reply; redisReaderGetReply(connection->reader, &reply) == REDIS_OK;) {
        if (!reply)
            return;
        connection->received = 0;
        bool reads_on = take_reply(connection, reply);
        freeReplyObject(reply);
        if (!reads_on)
            return;
    }
    hang_up(connection, "the server does not answer in Redis's protocol");
}

static void on_lost(void *connection, const char *reason)
{
    hang_up(connection, reason);
}

static void on_deadline(struct timer *timer)
{
    struct connection *connection = CONTAINER_OF(timer, connection, deadline);
    hang_up(connection, connection->overdue.message);
}

static void dial(struct server *server, struct exchange *exchange)
{
    static const struct stream_handlers handlers = {on_data, on_lost};
    const struct greeting *greeting = server->greeting;
    struct connection *connection = NEW(connection);
    *connection = (struct connection){server, .reader = redisReaderCreate(), .deadline.run = on_deadline,
                                      .greetings_left = greeting->replies, .exchange = exchange};
    connection->channel =
        channel_open(server->endpoint, &greeting->ssl, &handlers, connection, &connection->overdue);
    if (!connection->channel) {
        timer_start(&connection->deadline, 0);
        return;
    }
    buffer_add(channel_output(connection->channel), greeting->commands);
    await(connection, greeting->config->connect_timeout, "no connection within connect_timeout");
}

void server_exchange(struct server *server, struct exchange *exchange)
{
    struct connection *connection = LIST_ITEM(server->idle.last, connection, node);
    if (!connection) {
        dial(server, exchange);
        return;
    }
    list_remove(&server->idle, &connection->node);
    connection->exchange = exchange;
    send_request(connection);
}

void server_hang_up(struct server *server)
{
    LIST_EACH(connection, &server->idle, connection, node)
        hang_up(connection, NULL);
}
