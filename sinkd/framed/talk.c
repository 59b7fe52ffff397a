#include "sinkd/framed/talk.h"

#include "sinkd/channel.h"

enum { FRAME_MAX_LEN = 4 * MIB, SPARE_LINES = 64 };

/* A connection. */
struct line {
    struct pool *pool;
    struct bytes address;
    bool is_listed; /* to one of the pool's own servers */
    struct channel *channel;
    struct error refusal; /* why there is no channel */
    struct buffer input;
    bool has_answered, has_unread;
    struct timer deadline;
    bool is_dialling;  /* the deadline is connect_timeout */
    struct talk *talk; /* NULL while it is idle */
    struct node node;
};

static void leave_pool(struct line *line)
{
    list_remove(&line->pool->idle, &line->node);
    line->pool->idle_count--;
}

static void hang_up(struct line *line)
{
    if (!line->talk)
        leave_pool(line);
    timer_stop(&line->deadline);
    channel_free(line->channel);
    buffer_release(&line->input);
    bytes_free(line->address);
    free(line);
}

static void dial_next(struct talk *talk, struct pool *pool);

static void on_lost(void *context, const char *reason)
{
    struct line *line = context;
    struct pool *pool = line->pool;
    struct talk *talk = line->talk;
    if (!talk) {
        hang_up(line);
        return;
    }
    /* Each would make another talk wait for the same server. */
    LIST_EACH(other, &pool->idle, line, node)
        if (bytes_equal(other->address, line->address))
            hang_up(other);
    bool tries_another = talk->untried && !line->has_answered;
    talk_end(talk, false);
    if (tries_another)
        dial_next(talk, pool);
    else
        pool->protocol->fail(talk, reason);
}

static void on_deadline(struct timer *timer)
{
    struct line *line = CONTAINER_OF(timer, line, deadline);
    const struct framed_config *config = line->pool->config;
    /* No other server could take this one's place, and its first request may be a whole batch. */
    if (line->is_dialling && !line->is_listed && channel_is_connected(line->channel)) {
        line->is_dialling = false;
        timer_start(timer, MAX(config->request_timeout.ms - config->connect_timeout.ms, 0));
        return;
    }
    struct error reason = line->refusal;
    if (line->channel) {
        line->talk->has_timed_out = !line->is_dialling;
        error_set(&reason, ERR_UNAVAILABLE, "%s did not answer within %s", line->address.data,
                  line->is_dialling ? "connect_timeout" : "request_timeout");
    }
    on_lost(line, reason.message);
}

static void on_data(void *context, struct bytes data)
{
    struct line *line = context;
    const struct protocol *protocol = line->pool->protocol;
    SCOPED(buffer) input = line->input; /* a frame outlasts the line that its hearer hangs up */
    line->input = (struct buffer){0};
    buffer_add(&input, data);
    struct bytes rest = buffer_bytes(&input);
    for (size_t len; (len = protocol->measure(rest)) || !line->talk;) {
        if (!line->talk || len > FRAME_MAX_LEN) {
            struct error reason;
            error_set(&reason, ERR_UNAVAILABLE, "%s does not answer in %s, or with over 4MB at once",
                      line->address.data, protocol->name);
            on_lost(line, reason.message);
            return;
        }
        if (len > rest.len)
            break;
        line->has_answered = true;
        line->has_unread = len < rest.len;
        if (!protocol->hear(line->talk, bytes_head(rest, len)))
            return;
        rest = bytes_skip(rest, len);
    }
    if (rest.len < input.len)
        buffer_drop(&input, input.len - rest.len);
    line->input = input;
    input = (struct buffer){0};
}

static void dial(struct talk *talk, struct pool *pool, struct bytes address, bool is_listed)
{
    static const struct stream_handlers handlers = {on_data, on_lost};
    struct line *line = talk->line = NEW(line);
    *line = (struct line){pool, bytes_copy(address), is_listed, .deadline.run = on_deadline, .talk = talk};
    struct endpoint endpoint;
    if (endpoint_parse(address, &endpoint, &line->refusal)) {
        endpoint.port = endpoint.port ?: pool->protocol->port;
        line->channel = channel_open(endpoint, &pool->config->ssl, &handlers, line, &line->refusal);
    }
    if (line->channel)
        pool->protocol->begin(talk, true);
    else
        timer_start(&line->deadline, 0);
}

static size_t count_servers(const struct pool *pool)
{
    size_t count = 1;
    for (const char *at = pool->config->servers; *at; at++)
        count += *at == ',';
    return count;
}

static void dial_next(struct talk *talk, struct pool *pool)
{
    struct bytes rest = bytes_of(pool->config->servers);
    for (size_t before = talk->turn++ % count_servers(pool); before; before--)
        bytes_cut(&rest, ',');
    talk->untried--;
    dial(talk, pool, bytes_trim(bytes_cut(&rest, ',')), true);
}

void talk_start(struct talk *talk, struct pool *pool, const char *address)
{
    *talk = (struct talk){0};
    LIST_EACH(line, &pool->idle, line, node)
        if (address ? bytes_is(line->address, address) : line->is_listed) {
            leave_pool(line);
            line->talk = talk;
            talk->line = line;
            pool->protocol->begin(talk, false);
            return;
        }
    if (address) {
        dial(talk, pool, bytes_of(address), false);
        return;
    }
    *talk = (struct talk){.turn = pool->turn++, .untried = count_servers(pool)};
    dial_next(talk, pool);
}

struct buffer *talk_output(struct talk *talk)
{
    struct line *line = talk->line;
    const struct framed_config *config = line->pool->config;
    line->is_dialling = !line->has_answered;
    timer_start(&line->deadline, (line->is_dialling ? config->connect_timeout : config->request_timeout).ms);
    return channel_output(line->channel);
}

void talk_end(struct talk *talk, bool keep_connection)
{
    struct line *line = TAKE(talk->line);
    struct pool *pool = line->pool;
    if (!keep_connection || line->has_unread) {
        hang_up(line);
        return;
    }
    timer_stop(&line->deadline);
    line->talk = NULL;
    list_append(&pool->idle, &line->node);
    if (++pool->idle_count > (size_t)pool->config->pool_size + SPARE_LINES)
        hang_up(LIST_HEAD_ITEM(&pool->idle, line, node));
}

void pool_release(struct pool *pool)
{
    LIST_EACH(line, &pool->idle, line, node)
        hang_up(line);
}
