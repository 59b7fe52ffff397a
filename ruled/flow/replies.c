#include "ruled/flow/replies.h"

#include "common/loop.h"
#include "common/map.h"
#include "ruled/feed.h"

struct reply {
    uint64_t token;
    struct bytes key;
    struct call *call; /* NULL once it is answered */
    struct value answer;
    size_t holders;
    bool is_committed; /* nobody is answered before the request is on disk */
    struct timer timeout;
};

static struct map replies;
/* Tokens count up from a random start, which tells those of an earlier boot apart. */
static uint64_t first_token, tokens;

static struct reply *find(uint64_t token)
{
    return token ? MAP_GET(&replies, ((struct bytes){(const char *)&token, sizeof(token)}), reply, key)
                 : NULL;
}

static void answer_with(struct reply *reply, int64_t status)
{
    if (reply->call && !reply->answer.type)
        reply->answer = OBJECT(call_arena(reply->call), {"status", value_int(status)},
                               {"headers", value_object(NULL, 0)}, {"body", value_text("")});
}

static void move_on(struct reply *reply)
{
    if (!reply->is_committed)
        return;
    if (!reply->holders)
        answer_with(reply, 204);
    if (reply->call && reply->answer.type)
        call_reply(TAKE(reply->call), reply->answer);
    if (reply->holders && timer_is_running(&reply->timeout))
        return;
    timer_stop(&reply->timeout);
    map_remove(&replies, &reply->key);
    free(reply);
}

static void on_timeout(struct timer *timer)
{
    struct reply *reply = CONTAINER_OF(timer, reply, timeout);
    timer_stop(timer);
    answer_with(reply, 504);
    move_on(reply);
}

static void on_committed(void *context, struct value result, const struct error *err)
{
    (void)result;
    struct reply *reply = context;
    reply->is_committed = true;
    if (err) {
        call_fail(TAKE(reply->call), err);
        reply->holders = 0;
    }
    move_on(reply);
}

void reply_call_hook(void *context, struct call *call, struct value arguments)
{
    (void)context;
    if (!feed_is_linked()) {
        call_refuse(call, ERR_UNAVAILABLE, "mqttd is not running");
        return;
    }
    first_token = first_token ?: random_u64() / 2 + 1;
    struct reply *reply = NEW(reply);
    *reply = (struct reply){first_token + tokens++,
                            {(const char *)&reply->token, sizeof(reply->token)},
                            call,
                            .holders = 1,
                            .timeout.run = on_timeout};
    map_add(&replies, &reply->key);
    timer_start(&reply->timeout, value_get(arguments, "timeout_ms").integer);
    feed_call("feed.hook", value_with(call_arena(call), arguments, "reply", value_uint(reply->token)),
              on_committed, reply);
}

void reply_hold(uint64_t token)
{
    struct reply *reply = find(token);
    if (reply)
        reply->holders++;
}

void reply_drop(uint64_t token)
{
    struct reply *reply = find(token);
    if (!reply)
        return;
    reply->holders -= reply->holders > 0;
    move_on(reply);
}

enum reply_state reply_state(uint64_t token)
{
    if (token && token - first_token >= tokens)
        return REPLY_LOST;
    const struct reply *reply = find(token);
    return !reply ? REPLY_UNKNOWN : reply->answer.type ? REPLY_SENT : REPLY_PENDING;
}

void reply_send(uint64_t token, struct value answer)
{
    struct reply *reply = find(token);
    if (!reply || reply->answer.type)
        return;
    reply->answer = value_copy(call_arena(reply->call), answer);
    move_on(reply);
}
