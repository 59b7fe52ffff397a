/* redis: a command for each row, pipelined.
 *
 * Commands that must keep their order form a group, inside MULTI and EXEC. A server that turns one away for
 * now (it is loading, or out of memory) then runs none, where a bare pipeline could run later rows ahead of
 * the one to be tried again. A batch is one group; in a cluster, where a transaction cannot span slots, each
 * key is. */
#include "sinkd/redis/script.h"
#include "sinkd/redis/survey.h"
#include "sinkd/redis/topology.h"

enum { MOST_ROUNDS = 6 }; /* of following a cluster's redirections */

struct group {
    const struct line *first, *end;
    size_t commands;
    struct server *server; /* where it goes in the next round; NULL if nowhere */
    bool is_asked;         /* that server takes it only after ASKING */
};

struct delivery {
    struct topology *topology;
    struct batch *batch;
    struct lookup lookup;
    struct script script;
    VECTOR(struct group) groups;
    size_t rounds, trips;
    struct error outage, refusal; /* why rows have no verdict: the server's state, or one row of a group */
};

/* The groups that go to one server in one round, and how far their replies have come. */
struct trip {
    struct exchange exchange;
    struct delivery *delivery;
    struct server *server;
    VECTOR(struct group *) groups;

    size_t at;
    enum stage { ASKING, OPENING, WRITING, COMMITTING } stage;
    const struct line *run;
    bool in_transaction, saw_outage;
    struct error refusal; /* the first command that the group's transaction did not take */
};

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
        {"NOSCRIPT ", VERDICT_UNAVAILABLE},
        {"ERR max number of clients", VERDICT_UNAVAILABLE},
        {"ERR unknown command", VERDICT_UNAVAILABLE},
        {"ERR Protocol error: unauthenticated", VERDICT_UNAVAILABLE},
        {"NOPERM ", VERDICT_RETRY}, /* both perhaps only for this row's keys */
        {"CROSSSLOT ", VERDICT_RETRY},
    };
    for (size_t i = 0; i < ARRAY_LEN(errors); i++)
        if (bytes_start(bytes_of(error), bytes_of(errors[i].start)))
            return errors[i].verdict;
    return VERDICT_REJECTED;
}

static void note_outage(struct trip *trip, const char *reason)
{
    trip->saw_outage = true;
    error_set(&trip->delivery->outage, ERR_UNAVAILABLE, "%s", reason);
}

static void note_refusal(struct trip *trip, const char *error)
{
    if (error && !trip->refusal.code)
        error_set(&trip->refusal, ERR_INVALID, "%s", error);
}

static void judge_run(struct trip *trip, const struct line *run, const redisReply *reply)
{
    const char *error = resp_error(reply);
    enum verdict verdict = error ? classify(error) : VERDICT_DELIVERED;
    if (verdict == VERDICT_UNAVAILABLE) {
        note_refusal(trip, error);
        return;
    }
    for (size_t i = 0; i < run->run; i++)
        batch_mark(trip->delivery->batch, run[i].row, verdict, error);
}

static void judge_transaction(struct trip *trip, const struct group *group, const redisReply *reply)
{
    if (reply->type != REDIS_REPLY_ARRAY || reply->elements != group->commands) {
        if (resp_error(reply) && classify(reply->str) == VERDICT_UNAVAILABLE)
            note_refusal(trip, reply->str);
        else
            note_outage(trip, resp_error(reply) ?: "the server did not run the transaction");
        return;
    }
    const struct line *run = group->first;
    for (size_t i = 0; i < reply->elements; i++, run += run->run)
        judge_run(trip, run, reply->element[i]);
}

static void expect_group(struct trip *trip)
{
    const struct group *group = trip->groups.items[trip->at];
    trip->stage = group->is_asked ? ASKING : group->commands > 1 ? OPENING : WRITING;
    trip->run = group->first;
    trip->in_transaction = false;
    trip->refusal.code = ERR_NONE;
}

static void take_refusal(struct trip *trip, struct group *group)
{
    struct delivery *delivery = trip->delivery;
    const char *error = trip->refusal.message;
    if (delivery->rounds < MOST_ROUNDS)
        group->server = topology_follow(delivery->topology, trip->server, error);
    if (group->server)
        group->is_asked = bytes_start(bytes_of(error), BYTES("ASK "));
    else if (classify(error) == VERDICT_UNAVAILABLE)
        note_outage(trip, error);
    else
        delivery->refusal = trip->refusal;
}

static void end_group(struct trip *trip, struct group *group)
{
    if (trip->refusal.code)
        take_refusal(trip, group);
    if (++trip->at < trip->groups.count)
        expect_group(trip);
}

static void on_reply(struct exchange *exchange, const redisReply *reply)
{
    struct trip *trip = CONTAINER_OF(exchange, trip, exchange);
    struct group *group = trip->groups.items[trip->at];
    switch (trip->stage) {
    case ASKING:
        trip->stage = group->commands > 1 ? OPENING : WRITING;
        break;
    case OPENING: /* for a user who may not use MULTI, the commands run one by one */
        trip->in_transaction = !resp_error(reply);
        trip->stage = WRITING;
        break;
    case WRITING:
        if (trip->in_transaction)
            note_refusal(trip, resp_error(reply));
        else
            judge_run(trip, trip->run, reply);
        trip->run += trip->run->run;
        if (group->commands == 1)
            end_group(trip, group);
        else if (trip->run == group->end)
            trip->stage = COMMITTING;
        break;
    case COMMITTING:
        if (trip->in_transaction && !trip->refusal.code)
            judge_transaction(trip, group, reply);
        end_group(trip, group);
    }
}

static void end_delivery(struct delivery *delivery)
{
    const char *refusal = delivery->refusal.message;
    if (delivery->outage.code)
        batch_end(delivery->batch, VERDICT_UNAVAILABLE, delivery->outage.message);
    else if (delivery->refusal.code)
        batch_split(delivery->batch, classify(refusal), refusal);
    else
        batch_end(delivery->batch, VERDICT_DELIVERED, NULL);
    script_release(&delivery->script);
    free(delivery->groups.items);
    free(delivery);
}

static void start_round(struct delivery *delivery);

static void end_trip(struct exchange *exchange, const char *failure)
{
    struct trip *trip = CONTAINER_OF(exchange, trip, exchange);
    struct delivery *delivery = trip->delivery;
    if (failure)
        note_outage(trip, failure);
    if (trip->saw_outage)
        topology_doubt(delivery->topology, trip->server);
    free(trip->groups.items);
    free(trip);
    if (--delivery->trips == 0)
        start_round(delivery);
}

static void add_group(struct trip *trip, struct group *group)
{
    struct buffer *request = &trip->exchange.request;
    if (group->is_asked)
        RESP_COMMAND(request, BYTES("ASKING"));
    if (group->commands > 1)
        RESP_COMMAND(request, BYTES("MULTI"));
    for (const struct line *run = group->first; run < group->end; run += run->run)
        script_write(&trip->delivery->script, run, request);
    if (group->commands > 1)
        RESP_COMMAND(request, BYTES("EXEC"));
    trip->exchange.replies += group->is_asked + group->commands + (group->commands > 1 ? 2 : 0);
    VECTOR_ADD(&trip->groups, group);
    group->server = NULL;
}

static void start_trip(struct delivery *delivery, struct server *server)
{
    struct trip *trip = NEW(trip);
    *trip = (struct trip){{.reply = on_reply, end_trip}, delivery, server};
    VECTOR_EACH(group, &delivery->groups)
        if (group->server == server)
            add_group(trip, group);
    expect_group(trip);
    delivery->trips++;
    server_exchange(server, &trip->exchange);
}

static void start_round(struct delivery *delivery)
{
    delivery->rounds++;
    VECTOR_EACH(group, &delivery->groups)
        if (group->server)
            start_trip(delivery, group->server);
    if (!delivery->trips)
        end_delivery(delivery);
}

static void make_groups(struct delivery *delivery)
{
    struct script *script = &delivery->script;
    bool by_key = topology_is_cluster(delivery->topology);
    script_render(script, delivery->batch, by_key);
    struct group *group = NULL;
    for (size_t i = 0; i < script->lines.count; i += script->lines.items[i].run) {
        const struct line *run = &script->lines.items[i];
        struct bytes key = script_key(script, run);
        if (!group || (by_key && !bytes_equal(key, script_key(script, group->first)))) {
            VECTOR_ADD(&delivery->groups,
                       (struct group){run, .server = topology_route(delivery->topology, key)});
            group = &delivery->groups.items[delivery->groups.count - 1];
        }
        group->commands++;
        group->end = run + run->run;
    }
}

static void deliver(struct lookup *lookup, const char *failure)
{
    struct delivery *delivery = CONTAINER_OF(lookup, delivery, lookup);
    if (failure)
        error_set(&delivery->outage, ERR_UNAVAILABLE, "%s", failure);
    else
        make_groups(delivery);
    start_round(delivery);
}

static void redis_write(void *topology, struct batch *batch)
{
    struct delivery *delivery = NEW(delivery);
    *delivery = (struct delivery){topology, batch, {deliver}};
    topology_await(topology, &delivery->lookup);
}

static void *redis_open(const void *loaded, struct setup *setup, struct error *err)
{
    const struct redis_config *config = loaded;
    setup->lanes = (size_t)config->parameters.pool_size;
    return topology_open(config, setup->arena, err);
}

static const void *redis_prepare(void *topology, const void *parameters, struct setup *setup,
                                 struct error *err)
{
    (void)topology;
    return command_compile(setup->arena, ((const struct redis_parameters *)parameters)->command_template,
                           err);
}

static void redis_close(void *topology)
{
    topology_close(topology);
}

const struct driver redis_driver = {redis_open, redis_prepare, redis_write, redis_probe, redis_close};
