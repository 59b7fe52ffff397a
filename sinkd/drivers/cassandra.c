/* Each batch prepares its statement, so the types that rows are bound as are never out of date. Its rows are
 * then executed all at once, and their rising timestamps keep their order. */
#include "proto/kinds/cassandra.h"

#include "proto/mqtt/wire.h"
#include "sinkd/driver.h"
#include "sinkd/framed/cql.h"
#include "sinkd/framed/talk.h"

enum { MOST_ROWS = 1000, ENOUGH_BYTES = 4 * MIB, ROW_MAX_LEN = 15 * MIB };
enum { WITH_VALUES = 0x01, WITH_TIMESTAMP = 0x20, LOCAL_ONE = 0x0a };

struct cassandra {
    const struct cassandra_config *config;
    struct pool pool;
    int64_t stamp; /* the last one given, in microseconds */
};

struct action {
    struct sql_template template;
    struct bytes text;
    unsigned consistency;
};

struct outcome {
    bool is_awaited;
    enum verdict verdict;
    const char *reason;
};

/* A batch or a probe. A row's stream is its index and 1; all else goes on stream 0. */
struct job {
    struct talk talk;
    struct cassandra *cassandra;
    const struct action *action;
    struct batch *batch;
    struct probe *probe;
    enum { STARTING, LOGGING_IN, CHOOSING_KEYSPACE, ASKING, EXECUTING } stage;
    struct arena arena;
    struct outcome *outcomes;
    size_t awaited;
    bool was_too_much; /* for the node */
};

/* Rows behind one that must go again go again too, or its later timestamp would undo them. */
static void settle(struct job *job, const char *failure)
{
    for (size_t i = 0; job->outcomes && i < job->batch->count && !job->outcomes[i].is_awaited; i++) {
        const struct outcome *outcome = &job->outcomes[i];
        batch_mark(job->batch, i, outcome->verdict, outcome->reason);
        if (outcome->verdict == VERDICT_UNAVAILABLE)
            failure = outcome->reason;
        if (outcome->verdict != VERDICT_DELIVERED && outcome->verdict != VERDICT_REJECTED)
            break;
    }
    if (job->was_too_much || (job->outcomes && job->talk.has_timed_out))
        batch_timed_out(job->batch);
    batch_end(job->batch, failure ? VERDICT_UNAVAILABLE : VERDICT_UNTRIED, failure);
}

static void conclude(struct talk *talk, const char *failure)
{
    struct job *job = CONTAINER_OF(talk, job, talk);
    if (job->batch)
        settle(job, failure);
    else
        probe_end(job->probe, failure);
    arena_release(&job->arena);
    free(job);
}

/* A node that has failed is left, so that the next may be tried. Returns false, for hear(). */
static bool finish(struct job *job, const char *failure)
{
    bool is_sound = !failure;
    for (size_t i = 0; job->outcomes && i < job->batch->count; i++)
        is_sound &= job->outcomes[i].verdict != VERDICT_UNAVAILABLE;
    talk_end(&job->talk, is_sound);
    conclude(&job->talk, failure);
    return false;
}

static void send_text(struct job *job, enum cql_opcode opcode, struct bytes text)
{
    struct buffer *out = talk_output(&job->talk);
    size_t start = cql_begin_frame(out, 0, opcode);
    cql_add_bytes(out, text);
    if (opcode == CQL_QUERY) {
        wire_add_number(out, LOCAL_ONE, 2);
        wire_add_number(out, 0, 1);
    }
    cql_end(out, start);
}

static bool ask(struct job *job)
{
    job->stage = ASKING;
    if (job->action)
        send_text(job, CQL_PREPARE, job->action->text);
    else
        send_text(job, CQL_QUERY, BYTES("SELECT release_version FROM system.local"));
    return true;
}

static bool choose_keyspace(struct job *job)
{
    const char *keyspace = job->cassandra->config->keyspace;
    if (!keyspace)
        return ask(job);
    job->stage = CHOOSING_KEYSPACE;
    send_text(job, CQL_QUERY, bytes_of(arena_printf(&job->arena, "USE \"%s\"", keyspace)));
    return true;
}

static bool log_in(struct job *job)
{
    const struct cassandra_config *config = job->cassandra->config;
    if (!bytes_of(config->username).len)
        return finish(job, "the server asks for a login; set username and password");
    SCOPED(buffer) token = {0};
    buffer_printf(&token, "%c%s%c%s", 0, config->username, 0, config->password ?: "");
    job->stage = LOGGING_IN;
    send_text(job, CQL_AUTH_RESPONSE, buffer_bytes(&token));
    return true;
}

static void begin(struct talk *talk, bool is_new_connection)
{
    struct job *job = CONTAINER_OF(talk, job, talk);
    if (!is_new_connection) {
        ask(job);
        return;
    }
    struct buffer *out = talk_output(talk);
    size_t start = cql_begin_frame(out, 0, CQL_STARTUP);
    wire_add_number(out, 1, 2);
    wire_add_string(out, BYTES("CQL_VERSION"));
    wire_add_string(out, BYTES("3.0.0"));
    cql_end(out, start);
}

static int64_t next_stamp(struct cassandra *cassandra)
{
    uv_timeval64_t now;
    uv_gettimeofday(&now);
    return cassandra->stamp = MAX(cassandra->stamp + 1, now.tv_sec * 1000000 + now.tv_usec);
}

static bool add_row(struct job *job, const struct cql_prepared *prepared, size_t index, struct buffer *out,
                    struct error *err)
{
    SCOPED(buffer) text = {0};
    size_t start = cql_begin_frame(out, (unsigned)index + 1, CQL_EXECUTE);
    wire_add_string(out, prepared->id);
    wire_add_number(out, job->action->consistency, 2);
    wire_add_number(out, WITH_VALUES | WITH_TIMESTAMP, 1);
    wire_add_number(out, (uint32_t)prepared->count, 2);
    for (size_t i = 0; i < prepared->count; i++) {
        struct value value =
            sql_slot_value(&job->action->template.slots[i], *batch_scope(job->batch, index), &text);
        if (!cql_add_value(out, &prepared->markers[i], value, err))
            return false;
    }
    cql_add_long(out, (uint64_t)next_stamp(job->cassandra));
    cql_end(out, start);
    return out->len - start <= ROW_MAX_LEN || error_set(err, ERR_INVALID, "the row is over 15MB");
}

static bool execute(struct job *job, const struct cql_prepared *prepared)
{
    struct buffer *out = talk_output(&job->talk);
    job->stage = EXECUTING;
    job->outcomes = arena_zalloc(&job->arena, job->batch->count * sizeof(*job->outcomes));
    for (size_t i = 0; i < job->batch->count; i++) {
        size_t before = out->len;
        struct error err;
        if (add_row(job, prepared, i, out, &err)) {
            job->outcomes[i].is_awaited = true;
            job->awaited++;
        } else {
            out->len = before;
            job->outcomes[i].verdict = VERDICT_REJECTED;
            job->outcomes[i].reason = arena_printf(&job->arena, "%s", err.message);
        }
        if (out->len > ENOUGH_BYTES)
            batch_limit(job->batch, i + 1);
    }
    return job->awaited || finish(job, NULL);
}

static bool take_prepared(struct job *job, struct bytes rest)
{
    struct cql_prepared prepared;
    struct error err;
    if (!cql_read_prepared(&job->arena, rest, &prepared, &err))
        return finish(job, err.message);
    if (prepared.count != job->action->template.statement.width)
        return finish(job, "cql: write each value as a placeholder such as ${temp}, not as ? or :name");
    return job->batch ? execute(job, &prepared) : finish(job, NULL);
}

/* Rows for other replicas pass meanwhile. Only a message's start counts, since a value may follow. */
static bool is_about_a_full_disk(struct bytes message)
{
    return bytes_start(message, BYTES("Guardrail replica_disk_usage")) ||
           bytes_start(message, BYTES("Write request failed because disk usage"));
}

static enum verdict judge(const struct cql_reply *error)
{
    /* The code for a bad value is also that for these, which would cost every row. */
    static const char *const of_settings[] = {"onsistency", "unconfigured", "does not exist"};
    if (error->code == CQL_FUNCTION_FAILURE) /* a built-in one fails only of its arguments */
        return bytes_is(error->keyspace, "system") ? VERDICT_REJECTED : VERDICT_RETRY;
    if (error->code == CQL_SERVER_ERROR || error->code == CQL_WRITE_FAILURE)
        return VERDICT_RETRY;
    if (error->code != CQL_INVALID || is_about_a_full_disk(error->rest))
        return VERDICT_UNAVAILABLE;
    for (size_t i = 0; i < ARRAY_LEN(of_settings); i++)
        if (bytes_contain(error->rest, bytes_of(of_settings[i])))
            return VERDICT_RETRY;
    return VERDICT_REJECTED;
}

static const char *describe(struct job *job, const struct cql_reply *reply)
{
    if (reply->opcode != CQL_ERROR)
        return "the server's answer does not fit the request";
    return arena_printf(&job->arena, "%.*s (error 0x%04x)", SHOW(bytes_head_of_text(reply->rest, KIB)),
                        reply->code);
}

static bool is_result(const struct cql_reply *reply, enum cql_result kind)
{
    return reply->opcode == CQL_RESULT && reply->code == kind;
}

static bool take_outcome(struct job *job, const struct cql_reply *reply)
{
    size_t index = (size_t)reply->stream - 1;
    bool is_done = is_result(reply, CQL_VOID) || is_result(reply, CQL_ROWS);
    if (index >= job->batch->count || !job->outcomes[index].is_awaited ||
        (!is_done && reply->opcode != CQL_ERROR))
        return finish(job, describe(job, reply));
    job->outcomes[index] = is_done ? (struct outcome){.verdict = VERDICT_DELIVERED}
                                   : (struct outcome){.verdict = judge(reply), describe(job, reply)};
    job->was_too_much |= !is_done && (reply->code == CQL_OVERLOADED || reply->code == CQL_WRITE_TIMEOUT);
    return --job->awaited || finish(job, NULL);
}

static bool hear(struct talk *talk, struct bytes frame)
{
    struct job *job = CONTAINER_OF(talk, job, talk);
    struct cql_reply reply;
    if (!cql_read_reply(frame, &reply))
        return finish(job, "the server's answer cannot be read");
    if (job->stage == EXECUTING)
        return take_outcome(job, &reply);
    if (job->stage == STARTING && reply.opcode == CQL_AUTHENTICATE)
        return log_in(job);
    if ((job->stage == STARTING && reply.opcode == CQL_READY) ||
        (job->stage == LOGGING_IN && reply.opcode == CQL_AUTH_SUCCESS))
        return choose_keyspace(job);
    if (job->stage == CHOOSING_KEYSPACE && is_result(&reply, CQL_KEYSPACE_SET))
        return ask(job);
    if (job->stage == ASKING && is_result(&reply, job->action ? CQL_PREPARED : CQL_ROWS))
        return job->action ? take_prepared(job, reply.rest) : finish(job, NULL);
    return finish(job, describe(job, &reply));
}

static void start(struct job fields)
{
    struct job *job = NEW(job);
    *job = fields;
    talk_start(&job->talk, &job->cassandra->pool, NULL);
}

static void cassandra_write(void *connector, struct batch *batch)
{
    batch_limit(batch, MOST_ROWS);
    start((struct job){.cassandra = connector, .action = batch->action, .batch = batch});
}

static void cassandra_probe(void *connector, const void *action, struct probe *probe)
{
    start((struct job){.cassandra = connector, .action = action, .probe = probe});
}

static void *cassandra_open(const void *loaded, struct setup *setup, struct error *err)
{
    (void)err;
    static const struct protocol protocol = {"CQL version 4", 9042, cql_measure, begin, hear, conclude};
    const struct cassandra_config *config = loaded;
    struct cassandra *cassandra = ARENA_NEW(setup->arena, cassandra);
    *cassandra = (struct cassandra){config, {&protocol, &config->framed}};
    setup->lanes = (size_t)config->framed.pool_size;
    return cassandra;
}

static const void *cassandra_prepare(void *connector, const void *loaded, struct setup *setup,
                                     struct error *err)
{
    (void)connector;
    const struct cassandra_parameters *parameters = loaded;
    struct action *action = ARENA_NEW(setup->arena, action);
    action->consistency =
        parameters->consistency == CONSISTENCY_LOCAL_ONE ? LOCAL_ONE : (unsigned)parameters->consistency;
    return cassandra_compile(setup->arena, bytes_of(parameters->cql), &action->template, &action->text, err)
               ? action
               : NULL;
}

static void cassandra_close(void *connector)
{
    pool_release(&((struct cassandra *)connector)->pool);
}

const struct driver cassandra_driver = {
    .open = cassandra_open,
    .prepare = cassandra_prepare,
    .write = cassandra_write,
    .probe = cassandra_probe,
    .close = cassandra_close,
};
