/* Trying a rule on one message. ruled's own evaluator does it, so a trial and a live rule cannot disagree. */
#include "apid/api/events.h"
#include "apid/api/handlers.h"
#include "apid/daemons.h"
#include "apid/model/rule.h"
#include "apid/stream/documents.h"
#include "common/json.h"
#include "common/topic.h"

struct sample {
    unsigned event_type;
    const char *topic, *clientid, *username;
    struct value payload;
    int64_t qos;
};

const struct field sample_fields[] = {
    FIELD(sample, event_type, .choices = CHOICES("message_publish"),
          .doc = "Any other makes it an event; see events.h."),
    FIELD(sample, topic, .required = true, .check = topic_check_name, .doc = "The message's topic."),
    FIELD(sample, payload, .required = true,
          .doc = "A string is the payload itself; all else is sent as JSON."),
    FIELD(sample, clientid, .preset = "c_emqx", .doc = "The sender's client id."),
    FIELD(sample, username, .preset = "u_emqx", .doc = "The sender's user name."),
    FIELD(sample, qos, .preset = "1", .max = 2, .doc = "The message's QoS."),
    {0},
};

/* A body, less the members of the sample, which may lie at its top or in its `context`. */
struct trial {
    const char *sql, *topic_filter;
    enum dialect dialect;
    struct value context;
    bool stop_action_after_template_rendering;
};

#define CONTEXT_FIELD FIELD(trial, context, .doc = "The message: topic, payload, clientid, username and qos.")

const struct field sql_trial_fields[] = {
    FIELD(trial, sql, .alias = "sql_query", .doc = "Without it the payload is passed on as it is."),
    FIELD(trial, topic_filter, .check = topic_check_filter,
          .doc = "A filter that the topic must match as well."),
    FIELD(trial, dialect, .choices = topic_dialect_names,
          .doc = "Of the SQL; by default rules_engine.dialect."),
    CONTEXT_FIELD,
    {0},
};

const struct field stored_trial_fields[] = {
    FIELD(trial, stop_action_after_template_rendering, .preset = "true", .fixed = true,
          .doc = "No action is ever run."),
    CONTEXT_FIELD,
    {0},
};

/* Loads the trial, with all of the sample in its .context. */
static bool load_trial(struct request *request, const struct field *fields, struct value body,
                       struct trial *trial)
{
    struct arena *arena = &request->arena;
    struct halves parts = split_members(arena, body, sample_fields);
    if (!request_load(request, fields, parts.others, trial))
        return false;
    if (value_is_set(trial->context) && trial->context.type != VALUE_OBJECT)
        return error_set(&request->err, ERR_INVALID, "context: expected an object");
    trial->context = with_members(arena, trial->context, parts.known);
    return true;
}

/* Turns a context into the one that `rule.test` takes. */
static bool make_message(struct request *request, struct value *context)
{
    struct arena *arena = &request->arena;
    struct sample sample = {0};
    if (!request_load(request, sample_fields, *context, &sample))
        return false;
    if (sample.payload.type != VALUE_STRING)
        sample.payload = value_string(json_text(arena, sample.payload));
    *context = OBJECT(arena, {"topic", value_text(sample.topic)}, {"payload", sample.payload},
                      {"clientid", value_text(sample.clientid)}, {"username", value_text(sample.username)},
                      {"qos", value_int(sample.qos)});
    return true;
}

static bool run_trial(struct request *request, struct value rule, struct value context, result_fn *then)
{
    struct arena *arena = &request->arena;
    if (!(events_is_sample(context) ? events_make_sample : make_message)(request, &context))
        return false;
    if (!value_is_set(value_get(rule, "sql")) && !value_is_set(value_get(rule, "topic_filter")))
        rule = value_with(arena, rule, "topic_filter", value_get(context, "topic"));
    return ask(request, ROLE_RULED, "rule.test", OBJECT(arena, {"rule", rule}, {"context", context}), then);
}

/* An array for a FOREACH, else the one row; null without a match. */
static struct value projection(struct arena *arena, struct value result)
{
    if (!value_is_true(value_get(result, "matched")))
        return NULL_VALUE;
    struct builder rows = builder_array(arena);
    EACH_ITEM(text, value_get(result, "rows")) {
        struct value row;
        struct error not_json;
        builder_add(&rows, json_parse(arena, value_bytes(*text), &row, &not_json) ? row : *text);
    }
    return value_is_true(value_get(result, "loops")) || rows.value.len != 1 ? rows.value
                                                                            : rows.value.items[0];
}

static struct value outcome(struct arena *arena, struct value result)
{
    struct value warnings = value_get(result, "warnings");
    return OBJECT(arena, {"matched", value_bool(value_is_true(value_get(result, "matched")))},
                  {"projected", projection(arena, result)}, {"error", value_get(result, "error")},
                  {"warnings", warnings.len ? warnings : UNDEFINED});
}

static bool answer_v1(struct request *request, struct value result)
{
    return reply(request, 200, outcome(&request->arena, result));
}

static bool answer_v5(struct request *request, struct value result)
{
    struct value body = outcome(&request->arena, result);
    return reply(request, 200, value_with(&request->arena, body, "output", value_get(body, "projected")));
}

static bool answer_as_emqx(struct request *request, struct value result)
{
    struct bytes failure = value_bytes(value_get(result, "error"));
    if (failure.data)
        return error_set(&request->err, ERR_INVALID, "%.*s", SHOW(failure));
    if (!value_is_true(value_get(result, "matched")) && !value_is_true(value_get(result, "loops")))
        return reply_error(request, 412, "NOT_MATCH",
                           "the message matches no FROM filter, or WHERE refused it");
    struct value rows = projection(&request->arena, result);
    return reply(request, 200, value_is_set(rows) ? rows : value_array(NULL, 0));
}

static bool run_v5_trial(struct request *request, struct value rule, struct value context)
{
    struct arena *arena = &request->arena;
    if (!bytes_is(value_bytes(value_get(rule, "dialect")), dialect_names[DIALECT_EMQX]))
        return run_trial(request, rule, context, answer_v5);
    struct value samples =
        OBJECT(arena, {"topic", value_text("t/a")}, {"payload", value_text("{\"msg\":\"hello\"}")});
    return run_trial(request, rule,
                     events_is_sample(context) ? context : with_members(arena, samples, context),
                     answer_as_emqx);
}

static struct value rule_of_trial(struct arena *arena, const struct trial *trial)
{
    return OBJECT(arena, {"enable", value_bool(true)},
                  {"sql", bytes_trim(bytes_of(trial->sql)).len ? value_text(trial->sql) : UNDEFINED},
                  {"dialect", value_text(dialect_names[trial->dialect])},
                  {"topic_filter", value_text(trial->topic_filter)}, {"actions", value_array(NULL, 0)});
}

bool dry_run_v1(struct request *request)
{
    struct trial trial = {0};
    return load_trial(request, sql_trial_fields, rule_with_dialect(request, request->body), &trial) &&
           run_trial(request, rule_of_trial(&request->arena, &trial), trial.context, answer_v1);
}

bool dry_run_v5(struct request *request)
{
    struct trial trial = {0};
    if (!load_trial(request, sql_trial_fields, rule_with_dialect(request, request->body), &trial))
        return false;
    if (!bytes_trim(bytes_of(trial.sql)).len)
        return error_set(&request->err, ERR_INVALID, "sql: is required");
    return run_v5_trial(request, rule_of_trial(&request->arena, &trial), trial.context);
}

bool dry_run_stored(struct request *request)
{
    struct trial trial = {0};
    struct value rule;
    if (!rule_of_path(request, &rule))
        return reply_error(request, 404, "RULE_NOT_FOUND", request->err.message);
    if (is_stream_rule(rule))
        return error_set(&request->err, ERR_INVALID,
                         "this is a stream rule; try its SQL with POST /ruletest");
    return load_trial(request, stored_trial_fields, request->body, &trial) &&
           run_v5_trial(request, value_with(&request->arena, rule, "enable", value_bool(true)),
                        trial.context);
}
