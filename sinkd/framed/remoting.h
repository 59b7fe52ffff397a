/* remoting: the frames of RocketMQ's own protocol, and the routes that its name servers give. */
#pragma once

#include "common/buffer.h"
#include "proto/kinds/rocketmq.h"

enum remoting_code { HEARTBEAT = 34, GET_ROUTE = 105, GET_CLUSTER = 106, SEND_ONE = 310, SEND_BATCH = 320 };
enum { ROUTE_MOST_BROKERS = 128 };

struct remoting_request {
    enum remoting_code code;
    uint32_t opaque;
    struct value fields; /* strings, by lower-case names in ASCII order; may be undefined */
    struct bytes body;
};

struct remoting_reply {
    bool is_reply; /* and not a request of the server's own */
    int64_t code, opaque;
    struct bytes remark, body;
};

/* The masters that take messages, by name. */
struct route {
    size_t count, queues;
    struct broker {
        char name[ROCKETMQ_NAME_MAX_LEN + 1], address[264];
        size_t queues;
    } brokers[ROUTE_MOST_BROKERS];
};

/* Signs it, if the connector has keys. */
void remoting_add_request(struct buffer *out, const struct rocketmq_config *config,
                          const struct remoting_request *request);
/* One message in the body of a SEND_BATCH. */
void remoting_add_message(struct buffer *out, struct bytes body, struct bytes properties);

size_t remoting_measure(struct bytes received); /* as struct protocol has it */
/* The result borrows from the frame and the arena. */
MUST_USE bool remoting_read_reply(struct arena *arena, struct bytes frame, struct remoting_reply *out);
/* The answer to GET_ROUTE, or to GET_CLUSTER, which has no queues. Fails if there is no such master. */
MUST_USE bool remoting_read_route(struct bytes body, struct route *out, struct error *err);
