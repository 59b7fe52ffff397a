/* server: requests to one Redis server, on connections that are kept. */
#pragma once

#include <hiredis/hiredis.h>

#include "common/buffer.h"
#include "common/list.h"
#include "proto/kinds/redis.h"
#include "proto/kinds/url.h"

/* How each connection starts. */
struct greeting {
    const struct redis_config *config;
    struct ssl_options ssl;
    struct bytes commands;
    size_t replies;
};

struct server {
    struct endpoint endpoint;
    const struct greeting *greeting;
    struct list idle;
};

/* Commands that are sent together, and what takes their replies. */
struct exchange {
    struct buffer request;
    size_t replies;
    void (*reply)(struct exchange *exchange, const redisReply *reply);
    void (*done)(struct exchange *exchange, const char *failure); /* NULL if every reply came */
};

/* Releases the request once it is sent. Calls nothing before it returns. */
void server_exchange(struct server *server, struct exchange *exchange);
void server_hang_up(struct server *server); /* the connections that are idle */

/* A command is its count of arguments, then each of them. */
void resp_count(struct buffer *out, size_t count);
void resp_argument(struct buffer *out, struct bytes text);
void resp_command(struct buffer *out, const struct bytes *arguments, size_t count);
#define RESP_COMMAND(out, ...) \
    resp_command(out, (const struct bytes[]){__VA_ARGS__}, ARRAY_LEN(((const struct bytes[]){__VA_ARGS__})))

static inline const char *resp_error(const redisReply *reply)
{
    return reply->type == REDIS_REPLY_ERROR ? reply->str : NULL;
}
