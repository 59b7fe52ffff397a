/* redis: one command for each row, a batch at a time on a connection.
 *
 * A batch is pipelined inside MULTI and EXEC. A server that turns one command away for now (it is loading, or
 * out of memory) then runs none, where a bare pipeline could run later rows ahead of the one to be tried
 * again. */
#include "proto/kinds/redis.h"

#include <hiredis/hiredis.h>

#include "common/encode.h"
#include "common/loop.h"
#include "sinkd/driver.h"
#include "sinkd/stream.h"

enum { DEFAULT_PORT = 6379, REPLY_MAX_LEN = 64 * MIB };

/* An array that starts with this stands for the arguments that follow in it. */
#define ARGUMENTS_MARK "map_to_redis_hset_args"

struct redis {
    const struct redis_config *config;
    struct endpoint endpoint;
    struct bytes login; /* commands that start each connection */
    size_t login_replies;
    struct list idle;
};

struct command {
    size_t count;
    const struct template *arguments[];
};

enum stage { LOGGING_IN, IDLE, PINGING, OPENING, WRITING, COMMITTING };

struct connection {
    struct redis *redis;
    struct stream *stream;
    redisReader *reader;
    size_t received; /* since the last whole reply */
    struct timer deadline;

    enum stage stage;
    size_t login_replies;
    struct probe *probe;
    struct batch *batch;
    VECTOR(size_t) sent; /* the batch's rows that made a command */
    size_t answered;
    bool in_transaction;
    struct error refusal; /* the first command that the transaction did not take */
    struct node node;
};

/* The arguments of one command, end to end. */
struct arguments {
    struct buffer text;
    VECTOR(size_t) lengths;
    VECTOR(const char *) starts;
    size_t ended; /* how much of the text has its length */
};

static void arguments_release(struct arguments *arguments)
{
    buffer_release(&arguments->text);
    free(arguments->lengths.items);
    free(arguments->starts.items);
}

static void arguments_clear(struct arguments *arguments)
{
    buffer_clear(&arguments->text);
    arguments->lengths.count = arguments->starts.count = arguments->ended = 0;
}

static void end_argument(struct arguments *arguments)
{
    VECTOR_ADD(&arguments->lengths, arguments->text.len - arguments->ended);
    arguments->ended = arguments->text.len;
}

static void add_argument(struct arguments *arguments, struct bytes text)
{
    buffer_add(&arguments->text, text);
    end_argument(arguments);
}

/* Appends the command, and leaves the arguments empty. */
static void format_command(struct buffer *out, struct arguments *arguments)
{
    const char *start = buffer_bytes(&arguments->text).data;
    VECTOR_EACH(len, &arguments->lengths) {
        VECTOR_ADD(&arguments->starts, start);
        start += *len;
    }
    char *command;
    int len = redisFormatCommandArgv(&command, (int)arguments->starts.count, arguments->starts.items,
                                     arguments->lengths.items);
    if (len < 0)
        abort(); /* out of memory */
    buffer_add(out, (struct bytes){command, (size_t)len});
    redisFreeCommand(command);
    arguments_clear(arguments);
}

static bool add_expansion(struct arguments *arguments, struct value list, struct error *err)
{
    for (uint32_t i = 1; i < list.len; i++) {
        template_show(&arguments->text, list.items[i]);
        end_argument(arguments);
    }
    return list.len > 1 || error_set(err, ERR_INVALID, ARGUMENTS_MARK " gave no field");
}

static bool render_argument(struct arguments *arguments, const struct template *template,
                            const struct scope *scope, struct error *err)
{
    struct value value;
    if (template_sole_value(template, scope, &value) && value.type == VALUE_ARRAY && value.len &&
        bytes_is(value_bytes(value.items[0]), ARGUMENTS_MARK))
        return add_expansion(arguments, value, err);
    if (!template_render(template, scope, &arguments->text, err))
        return false;
    end_argument(arguments);
    return true;
}

static bool render_command(struct arguments *arguments, struct batch *batch, size_t index, struct error *err)
{
    const struct command *command = batch->action;
    for (size_t i = 0; i < command->count; i++)
        if (!render_argument(arguments, command->arguments[i], batch_scope(batch, index), err))
            return error_prefix(err, "command_template[%zu]", i);
    return arguments->text.len <= TEMPLATE_MAX_OUTPUT ||
           error_set(err, ERR_INVALID, "the command is over 64MB");
}

static enum verdict classify(const char *error)
{
    static const struct {
        const char *start;
        enum verdict verdict;
    } errors[] = {
        {"LOADING ", VERDICT_UNAVAILABLE},
        {"BUSY ", VERDICT_UNAVAILABLE},
        {"TRYAGAIN ", VERDICT_UNAVAILABLE},
        {"CLUSTERDOWN ", VERDICT_UNAVAILABLE},
        {"MASTERDOWN ", VERDICT_UNAVAILABLE},
        {"READONLY ", VERDICT_UNAVAILABLE},
        {"NOREPLICAS ", VERDICT_UNAVAILABLE},
        {"MISCONF ", VERDICT_UNAVAILABLE},
        {"OOM ", VERDICT_UNAVAILABLE},
        {"NOAUTH ", VERDICT_UNAVAILABLE},
        {"DENIED ", VERDICT_UNAVAILABLE},
        {"MOVED ", VERDICT_UNAVAILABLE},
        {"ASK ", VERDICT_UNAVAILABLE},
        {"CROSSSLOT ", VERDICT_UNAVAILABLE},
        {"NOSCRIPT ", VERDICT_UNAVAILABLE},
        {"ERR max number of clients", VERDICT_UNAVAILABLE},
        {"ERR unknown command", VERDICT_UNAVAILABLE},
        {"ERR Protocol error: unauthenticated", VERDICT_UNAVAILABLE},
        {"NOPERM ", VERDICT_RETRY}, /* perhaps only for this row's key */
    };
    for (size_t i = 0; i < ARRAY_LEN(errors); i++)
        if (bytes_start(bytes_of(error), bytes_of(errors[i].start)))
            return errors[i].verdict;
    return VERDICT_REJECTED;
}

/* Ends whatever the connection was doing, and frees it. False, for "it is gone". */
static bool hang_up(struct connection *connection, const char *reason)
{
    if (connection->batch)
        batch_end(connection->batch, VERDICT_UNAVAILABLE, reason);
    if (connection->probe)
        probe_end(connection->probe, reason);
    if (connection->stage == IDLE)
        list_remove(&connection->redis->idle, &connection->node);
    timer_stop(&connection->deadline);
    stream_free(connection->stream);
    redisReaderFree(connection->reader);
    free(connection->sent.items);
    free(connection);
    return false;
}

static void await(struct connection *connection, enum stage stage)
{
    const struct redis_config *config = connection->redis->config;
    connection->stage = stage;
    timer_start(&connection->deadline,
                (stage == LOGGING_IN ? config->connect_timeout : config->request_timeout).ms);
}

static void rest(struct connection *connection)
{
    connection->stage = IDLE;
    timer_stop(&connection->deadline);
    list_append(&connection->redis->idle, &connection->node);
}

static void send_batch(struct connection *connection)
{
    struct batch *batch = connection->batch;
    struct buffer *out = stream_output(connection->stream);
    SCOPED(arguments) arguments = {0};
    struct error err;

    connection->sent.count = connection->answered = 0;
    connection->refusal.code = ERR_NONE;
    connection->in_transaction = false;
    bool several = batch->count > 1;
    if (several)
        buffer_add(out, BYTES("*1\r\n$5\r\nMULTI\r\n"));
    for (size_t i = 0; i < batch->count; i++) {
        if (render_command(&arguments, batch, i, &err)) {
            format_command(out, &arguments);
            VECTOR_ADD(&connection->sent, i);
        } else {
            arguments_clear(&arguments);
            batch_mark(batch, i, VERDICT_REJECTED, err.message);
        }
    }
    if (several)
        buffer_add(out, BYTES("*1\r\n$4\r\nEXEC\r\n"));

    if (several || connection->sent.count) {
        await(connection, several ? OPENING : WRITING);
    } else {
        batch_end(TAKE(connection->batch), VERDICT_DELIVERED, NULL);
        rest(connection);
    }
}

static void start_work(struct connection *connection)
{
    if (connection->batch) {
        send_batch(connection);
        return;
    }
    buffer_add(stream_output(connection->stream), BYTES("*1\r\n$4\r\nPING\r\n"));
    await(connection, PINGING);
}

static const char *error_of(const redisReply *reply)
{
    return reply->type == REDIS_REPLY_ERROR ? reply->str : NULL;
}

static void judge_row(struct connection *connection, size_t nth, const redisReply *reply)
{
    const char *error = error_of(reply);
    enum verdict verdict = error ? classify(error) : VERDICT_DELIVERED;
    batch_mark(connection->batch, connection->sent.items[nth], verdict, error);
    if (verdict == VERDICT_UNAVAILABLE)
        error_set(&connection->refusal, ERR_UNAVAILABLE, "%s", error);
}

/* Rows without a verdict by now were in a transaction that did not run. */
static bool end_batch(struct connection *connection)
{
    const char *refusal = connection->refusal.code ? connection->refusal.message : NULL;
    enum verdict verdict = refusal ? classify(refusal) : VERDICT_DELIVERED;
    if (verdict == VERDICT_UNAVAILABLE) /* after a failover the name may lead to another server */
        return hang_up(connection, refusal);
    (refusal ? batch_split : batch_end)(TAKE(connection->batch), verdict, refusal);
    rest(connection);
    return true;
}

static bool on_command_reply(struct connection *connection, const redisReply *reply)
{
    if (!connection->in_transaction)
        judge_row(connection, connection->answered, reply);
    else if (error_of(reply) && !connection->refusal.code)
        error_set(&connection->refusal, ERR_INVALID, "%s", reply->str);
    if (++connection->answered < connection->sent.count)
        return true;
    connection->stage = COMMITTING;
    return connection->batch->count > 1 || end_batch(connection);
}

static bool on_exec_reply(struct connection *connection, const redisReply *reply)
{
    if (!connection->in_transaction || connection->refusal.code)
        return end_batch(connection);
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != connection->sent.count)
        return hang_up(connection, error_of(reply) ? reply->str : "the server did not run the transaction");
    for (size_t i = 0; i < reply->elements; i++)
        judge_row(connection, i, reply->element[i]);
    return end_batch(connection);
}

/* False if the connection is gone. */
static bool on_reply(struct connection *connection, const redisReply *reply)
{
    switch (connection->stage) {
    case LOGGING_IN:
        if (error_of(reply))
            return hang_up(connection, reply->str);
        if (++connection->login_replies == connection->redis->login_replies)
            start_work(connection);
        return true;
    case OPENING: /* for a user who may not use MULTI, the commands run one by one */
        connection->in_transaction = !error_of(reply);
        connection->stage = connection->sent.count ? WRITING : COMMITTING;
        return true;
    case WRITING:
        return on_command_reply(connection, reply);
    case COMMITTING:
        return on_exec_reply(connection, reply);
    default: /* being forbidden to PING shows as well as a PONG that the server is there */
        return hang_up(connection,
                       bytes_start(bytes_of(error_of(reply)), BYTES("NOPERM ")) ? NULL : error_of(reply));
    }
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
        bool alive = on_reply(connection, reply);
        freeReplyObject(reply);
        if (!alive)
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
    hang_up(connection, connection->stage == LOGGING_IN ? "no connection within connect_timeout"
                                                        : "no reply within request_timeout");
}

static void dial(struct redis *redis, struct batch *batch, struct probe *probe)
{
    static const struct stream_handlers handlers = {on_data, on_lost};
    struct connection *connection = NEW(connection);
    *connection = (struct connection){redis,
                                      stream_open(redis->endpoint, &handlers, connection),
                                      redisReaderCreate(),
                                      .deadline.run = on_deadline,
                                      .batch = batch,
                                      .probe = probe};
    buffer_add(stream_output(connection->stream), redis->login);
    await(connection, LOGGING_IN);
}

static void redis_write(void *connector, struct batch *batch)
{
    struct redis *redis = connector;
    struct connection *connection = LIST_ITEM(redis->idle.last, connection, node);
    if (!connection) {
        dial(redis, batch, NULL);
        return;
    }
    list_remove(&redis->idle, &connection->node);
    connection->batch = batch;
    send_batch(connection);
}

static void redis_probe(void *connector, const void *action, struct probe *probe)
{
    (void)action;
    dial(connector, NULL, probe);
}

/* What the URL gives, if it does; else the setting. */
static struct bytes url_part_or(struct arena *arena, struct bytes part, const char *setting)
{
    SCOPED(buffer) decoded = {0};
    if (!part.len)
        return bytes_of(setting);
    return decode_percent(&decoded, part) ? arena_copy(arena, buffer_bytes(&decoded)) : part;
}

static void prepare_login(struct redis *redis, const struct url *url, struct arena *arena)
{
    const struct redis_server *server = &redis->config->parameters;
    struct bytes user = url_part_or(arena, url->user, server->username);
    struct bytes password = url_part_or(arena, url->password, server->password);
    struct bytes database =
        url_part_or(arena, bytes_skip(url->path, 1), arena_printf(arena, "%d", (int)server->database));

    SCOPED(arguments) arguments = {0};
    SCOPED(buffer) login = {0};
    if (user.len || password.len) {
        add_argument(&arguments, BYTES("AUTH"));
        if (user.len)
            add_argument(&arguments, user);
        add_argument(&arguments, password);
        format_command(&login, &arguments);
        redis->login_replies++;
    }
    if (!bytes_is(database, "0")) {
        add_argument(&arguments, BYTES("SELECT"));
        add_argument(&arguments, database);
        format_command(&login, &arguments);
        redis->login_replies++;
    }
    if (!redis->login_replies) { /* its answer shows that the connection stands */
        add_argument(&arguments, BYTES("PING"));
        format_command(&login, &arguments);
        redis->login_replies++;
    }
    redis->login = arena_copy(arena, buffer_bytes(&login));
}

static void *redis_open(const void *loaded, struct setup *setup, struct error *err)
{
    struct redis *redis = ARENA_NEW(setup->arena, redis);
    const struct redis_config *config = redis->config = loaded;
    struct url url = {0};
    if (config->url ? !url_parse(bytes_of(config->url), &url, err)
                    : !endpoint_parse(bytes_of(config->parameters.server), &url.endpoint, err))
        return NULL;
    redis->endpoint =
        (struct endpoint){url.endpoint.host, url.endpoint.port ? url.endpoint.port : DEFAULT_PORT};
    prepare_login(redis, &url, setup->arena);
    setup->lanes = (size_t)config->parameters.pool_size;
    return redis;
}

static const void *redis_prepare(void *connector, const void *parameters, struct setup *setup,
                                 struct error *err)
{
    (void)connector;
    struct texts texts = ((const struct redis_parameters *)parameters)->command_template;
    struct command *command =
        arena_alloc(setup->arena, sizeof(*command) + texts.count * sizeof(struct template *));
    command->count = texts.count;
    for (size_t i = 0; i < texts.count; i++) {
        command->arguments[i] =
            template_compile(setup->arena, bytes_of(texts.items[i]), PLACE_BODY, MISSING_FAILS, err);
        if (!command->arguments[i])
            return NULL;
    }
    return command;
}

static void redis_close(void *connector)
{
    LIST_EACH(connection, &((struct redis *)connector)->idle, connection, node)
        hang_up(connection, NULL);
}

const struct driver redis_driver = {redis_open, redis_prepare, redis_write, redis_probe, redis_close};
