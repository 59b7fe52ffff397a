/* A batch asks a name server for the topic's route if that is due, and then makes one request for each queue
 * that it has rows for, one after another. */
#include "proto/kinds/rocketmq.h"

#include <ctype.h>
#include <xxhash.h>

#include "common/clock.h"
#include "common/template.h"
#include "sinkd/driver.h"
#include "sinkd/framed/remoting.h"
#include "sinkd/framed/talk.h"

enum { BATCH_MAX_LEN = MIB, BODY_MAX_LEN = 15 * MIB, PROPERTY_MAX_LEN = 8 * KIB };
enum {
    SUCCESS = 0,
    SYSTEM_ERROR = 1,
    FLUSH_DISK_TIMEOUT = 10,
    FLUSH_SLAVE_TIMEOUT = 12,
    MESSAGE_ILLEGAL = 13
};

#define WAIT_FOR_STORE "WAIT\1true\2"

struct rocketmq {
    const struct rocketmq_config *config;
    struct pool pool;
    const char *group;
    uint32_t opaque;
};

/* What an action's batches learn. */
struct memory {
    struct route route;
    int64_t routed_at; /* 0: ask again */
    size_t turn;
};

struct action {
    const char *topic;
    const struct template *body, *key, *tag, *dispatch_key; /* all but the tag may be NULL */
    int64_t refresh_ms;
    struct memory *memory;
};

struct place {
    const struct broker *broker;
    size_t queue;
};

struct letter {
    struct bytes body, properties;
    struct place place;
};

/* A batch or a probe. */
struct job {
    struct talk talk;
    struct rocketmq *rocketmq;
    const struct action *action;
    struct batch *batch;
    struct probe *probe;
    struct arena arena;
    struct remoting_request request;
    struct route *route; /* its own, since a probe may replace the action's meanwhile */
    struct letter *letters;
    struct place place; /* of the request under way */
};

static void job_free(struct job *job)
{
    arena_release(&job->arena);
    free(job);
}

static void conclude(struct job *job, const char *failure)
{
    if (failure && job->action)
        job->action->memory->routed_at = 0;
    if (job->batch)
        batch_end(job->batch, failure ? VERDICT_UNAVAILABLE : VERDICT_DELIVERED, failure);
    else
        probe_end(job->probe, failure);
    job_free(job);
}

static void ask(struct job *job, const char *address, struct remoting_request request)
{
    job->request = request;
    job->request.opaque = job->rocketmq->opaque++ & INT32_MAX;
    talk_start(&job->talk, &job->rocketmq->pool, address);
}

static void begin(struct talk *talk, bool is_new_connection)
{
    (void)is_new_connection;
    struct job *job = CONTAINER_OF(talk, job, talk);
    remoting_add_request(talk_output(talk), job->rocketmq->config, &job->request);
}

static bool add_property(struct buffer *out, const char *name, const struct template *template,
                         const struct scope *scope, struct error *err)
{
    struct bytes text;
    if (!template_text(template, scope, &text, err))
        return false;
    if (text.len > PROPERTY_MAX_LEN || !bytes_are_utf8(text) || bytes_contain(text, BYTES("\0")) ||
        bytes_contain(text, BYTES("\1")) || bytes_contain(text, BYTES("\2")))
        return error_set(err, ERR_INVALID, "a key or a tag is text of at most 8KB, without the bytes 0 to 2");
    if (text.len)
        buffer_printf(out, "%s\1%.*s\2", name, SHOW(text));
    return true;
}

static struct place place_of(const struct route *route, struct bytes key)
{
    struct place place = {route->brokers, XXH3_64bits(key.data, key.len) % route->queues};
    for (; place.queue >= place.broker->queues; place.broker++)
        place.queue -= place.broker->queues;
    return place;
}

static bool write_letter(struct job *job, size_t index, struct letter *letter, struct error *err)
{
    const struct action *action = job->action;
    const struct row *row = batch_row(job->batch, index);
    bool are_constant =
        template_is_constant(action->tag) && (!action->key || template_is_constant(action->key));
    const struct scope *scope =
        action->body || action->dispatch_key || !are_constant ? batch_scope(job->batch, index) : NULL;
    struct bytes body = row->body, key;
    if (action->body && !template_text(action->body, scope, &body, err))
        return false;
    if (!body.len || body.len > BODY_MAX_LEN)
        return error_set(err, ERR_INVALID, "a message holds 1 byte to 15MB, not %zu bytes", body.len);
    if (action->dispatch_key) {
        if (!template_text(action->dispatch_key, scope, &key, err))
            return false;
        letter->place = place_of(job->route, key);
    }
    SCOPED(buffer) properties = {0};
    struct id_text id = id_text(row->message.id);
    if (!action->key)
        buffer_printf(&properties, "KEYS\1%s\2", id.text);
    for (char *digit = id.text; *digit; digit++)
        *digit = (char)toupper(*digit);
    buffer_printf(&properties, "UNIQ_KEY\1%s\2" WAIT_FOR_STORE, id.text);
    if ((action->key && !add_property(&properties, "KEYS", action->key, scope, err)) ||
        !add_property(&properties, "TAGS", action->tag, scope, err))
        return false;
    letter->body = action->body ? arena_copy(&job->arena, body) : body;
    letter->properties = arena_copy(&job->arena, buffer_bytes(&properties));
    return true;
}

/* Brokers take turns before their queues do, so the batch after a failure goes to another. */
static void write_letters(struct job *job)
{
    size_t turn = job->action->memory->turn++, size = 0;
    const struct broker *broker = &job->route->brokers[turn % job->route->count];
    job->letters = arena_alloc(&job->arena, job->batch->count * sizeof(*job->letters));
    for (size_t i = 0; i < job->batch->count; i++) {
        struct letter *letter = &job->letters[i];
        struct error err;
        *letter = (struct letter){.place = {broker, turn / job->route->count % broker->queues}};
        if (!write_letter(job, i, letter, &err))
            batch_mark(job->batch, i, VERDICT_REJECTED, err.message);
        else if ((size += letter->body.len + letter->properties.len) > BATCH_MAX_LEN)
            batch_limit(job->batch, MAX(i, 1));
    }
}

static bool is_in_request(const struct job *job, size_t index)
{
    struct place place = job->letters[index].place;
    return !batch_is_marked(job->batch, index) && place.broker == job->place.broker &&
           place.queue == job->place.queue;
}

static struct value send_fields(struct job *job, struct bytes properties, bool is_batch)
{
    struct arena *arena = &job->arena;
    struct value zero = value_text("0");
    return OBJECT(arena, {"a", value_text(job->rocketmq->group)}, {"b", value_text(job->action->topic)},
                  {"c", value_text("TBW102")}, {"d", value_text("4")}, /* what a new topic would be like */
                  {"e", value_text(arena_printf(arena, "%zu", job->place.queue))}, {"f", zero},
                  {"g", value_text(arena_printf(arena, "%lld", (long long)clock_wall()))}, {"h", zero},
                  {"i", value_string(properties)}, {"j", zero}, {"k", value_text("false")},
                  {"m", value_text(is_batch ? "true" : "false")}, {"n", value_text(job->place.broker->name)});
}

static void send_next(struct job *job)
{
    size_t first = 0, count = 0;
    while (first < job->batch->count && batch_is_marked(job->batch, first))
        first++;
    if (first == job->batch->count) {
        conclude(job, NULL);
        return;
    }
    const struct letter *letter = &job->letters[first];
    SCOPED(buffer) all = {0};
    job->place = letter->place;
    for (size_t i = first; i < job->batch->count; i++)
        if (is_in_request(job, i)) {
            remoting_add_message(&all, job->letters[i].body, job->letters[i].properties);
            count++;
        }
    bool is_batch = count > 1;
    ask(job, job->place.broker->address,
        (struct remoting_request){
            .code = is_batch ? SEND_BATCH : SEND_ONE,
            .fields = send_fields(job, is_batch ? BYTES(WAIT_FOR_STORE) : letter->properties, is_batch),
            .body = is_batch ? arena_copy(&job->arena, buffer_bytes(&all)) : letter->body});
}

/* Only a broker checks keys, and a heartbeat that names no group leaves nothing there. */
static void follow(struct job *job, const struct route *route)
{
    size_t size = offsetof(struct route, brokers) + route->count * sizeof(struct broker);
    job->route = memcpy(arena_alloc(&job->arena, sizeof(*route)), route, size);
    if (job->batch) {
        write_letters(job);
        send_next(job);
        return;
    }
    struct bytes body = BYTES("{\"clientID\":\"weir\",\"consumerDataSet\":[],\"producerDataSet\":[]}");
    ask(job, job->route->brokers[0].address, (struct remoting_request){HEARTBEAT, .body = body});
}

static void take_route(struct job *job, struct bytes body)
{
    struct route route;
    struct error err;
    if (!remoting_read_route(body, &route, &err)) {
        conclude(job, err.message);
    } else if (!job->action) {
        follow(job, &route);
    } else if (!route.queues) {
        conclude(job, "the topic has no queue");
    } else {
        job->action->memory->route = route;
        job->action->memory->routed_at = clock_steady();
        follow(job, &route);
    }
}

static void take_refusal(struct job *job, const struct remoting_reply *reply)
{
    bool is_unsafe = reply->code >= FLUSH_DISK_TIMEOUT && reply->code <= FLUSH_SLAVE_TIMEOUT;
    struct bytes remark = is_unsafe ? BYTES("the broker could not flush or replicate it") : reply->remark;
    const char *reason = arena_printf(&job->arena, "%.*s (code %lld)", SHOW(bytes_head_of_text(remark, KIB)),
                                      (long long)reply->code);
    /* A batch that is too large gets SYSTEM_ERROR. So does one whose broker is busy or lacks replicas. */
    bool is_too_large = reply->code == SYSTEM_ERROR && bytes_contain(remark, BYTES("size exceeded"));
    if (!job->letters || (reply->code != MESSAGE_ILLEGAL && !is_too_large)) {
        conclude(job, reason);
        return;
    }
    batch_split(job->batch, VERDICT_REJECTED, reason);
    job_free(job);
}

static void take_reply(struct job *job, const struct remoting_reply *reply)
{
    if (reply->code != SUCCESS) {
        take_refusal(job, reply);
    } else if (!job->route) {
        take_route(job, reply->body);
    } else if (job->probe) {
        conclude(job, NULL);
    } else {
        for (size_t i = 0; i < job->batch->count; i++)
            if (is_in_request(job, i))
                batch_mark(job->batch, i, VERDICT_DELIVERED, NULL);
        send_next(job);
    }
}

static bool hear(struct talk *talk, struct bytes frame)
{
    struct job *job = CONTAINER_OF(talk, job, talk);
    SCOPED(arena) arena = {0};
    struct remoting_reply reply;
    bool is_read = remoting_read_reply(&arena, frame, &reply);
    if (is_read && !reply.is_reply)
        return true;
    bool fits = is_read && reply.opaque == job->request.opaque;
    talk_end(talk, fits && (job->route || reply.code == SUCCESS)); /* another name server may know better */
    if (fits)
        take_reply(job, &reply);
    else
        conclude(job, "the server's answer does not fit the request");
    return false;
}

/* While no name server answers, the brokers are likely to be where they were. */
static void fail(struct talk *talk, const char *reason)
{
    struct job *job = CONTAINER_OF(talk, job, talk);
    if (job->letters && talk->has_timed_out)
        batch_timed_out(job->batch);
    if (job->route || !job->batch || !job->action->memory->route.count) {
        conclude(job, reason);
        return;
    }
    job->action->memory->routed_at = clock_steady();
    follow(job, &job->action->memory->route);
}

static void start(struct job fields)
{
    struct job *job = NEW(job);
    *job = fields;
    const struct action *action = job->action;
    if (!action)
        ask(job, NULL, (struct remoting_request){GET_CLUSTER});
    else if (job->batch && action->memory->routed_at &&
             clock_steady() - action->memory->routed_at < action->refresh_ms)
        follow(job, &action->memory->route);
    else
        ask(job, NULL,
            (struct remoting_request){GET_ROUTE,
                                      .fields = OBJECT(&job->arena, {"topic", value_text(action->topic)})});
}

static void rocketmq_write(void *connector, struct batch *batch)
{
    start((struct job){.rocketmq = connector, .action = batch->action, .batch = batch});
}

static void rocketmq_probe(void *connector, const void *action, struct probe *probe)
{
    start((struct job){.rocketmq = connector, .action = action, .probe = probe});
}

static const char *in_namespace(struct arena *arena, const struct rocketmq_config *config, const char *name)
{
    const char *prefix =
        bytes_of(config->namespace).len ? arena_printf(arena, "%s%%", config->namespace) : "";
    return bytes_start(bytes_of(name), bytes_of(prefix)) ? name : arena_printf(arena, "%s%s", prefix, name);
}

static void *rocketmq_open(const void *loaded, struct setup *setup, struct error *err)
{
    (void)err;
    static const struct protocol protocol = {
        "RocketMQ's protocol", 9876, remoting_measure, begin, hear, fail};
    const struct rocketmq_config *config = loaded;
    struct rocketmq *rocketmq = ARENA_NEW(setup->arena, rocketmq);
    *rocketmq =
        (struct rocketmq){config, {&protocol, &config->framed}, in_namespace(setup->arena, config, "weir")};
    setup->lanes = (size_t)config->framed.pool_size;
    return rocketmq;
}

static const void *rocketmq_prepare(void *connector, const void *loaded, struct setup *setup,
                                    struct error *err)
{
    const struct rocketmq_parameters *parameters = loaded;
    struct action *action = ARENA_NEW(setup->arena, action);
    *action = (struct action){
        in_namespace(setup->arena, ((struct rocketmq *)connector)->config, parameters->topic),
        .refresh_ms = parameters->refresh_interval.ms, .memory = ARENA_NEW(setup->arena, memory)};
    if (strlen(action->topic) > ROCKETMQ_NAME_MAX_LEN) {
        error_set(err, ERR_INVALID, "parameters.topic: is over 127 bytes with its namespace");
        return NULL;
    }
    const struct {
        const struct template **out;
        const char *text;
        enum template_place place;
    } templates[] = {
        {&action->body, bytes_of(parameters->template).len ? parameters->template : NULL, PLACE_BODY},
        {&action->key, parameters->key, PLACE_TEXT},
        {&action->tag, parameters->tag ?: "", PLACE_TEXT},
        {&action->dispatch_key, rocketmq_dispatch_key(parameters), PLACE_TEXT},
    };
    for (size_t i = 0; i < ARRAY_LEN(templates); i++)
        if (templates[i].text &&
            !(*templates[i].out = template_compile(setup->arena, bytes_of(templates[i].text),
                                                   templates[i].place, MISSING_IS_EMPTY, err)))
            return NULL;
    return action;
}

static void rocketmq_close(void *connector)
{
    pool_release(&((struct rocketmq *)connector)->pool);
}

const struct driver rocketmq_driver = {
    .open = rocketmq_open,
    .prepare = rocketmq_prepare,
    .write = rocketmq_write,
    .probe = rocketmq_probe,
    .close = rocketmq_close,
};
