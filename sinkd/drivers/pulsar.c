/* pulsar: messages, through the REST producer of an Apache Pulsar broker. */
#include "proto/kinds/pulsar.h"

#include "common/json.h"
#include "sinkd/http/database.h"

struct messages {
    const struct template *key, *value; /* the latter is NULL for the row as it is */
};

static bool prepare(const struct database_access *access, const void *loaded, struct arena *arena,
                    struct form *form, struct error *err)
{
    (void)access;
    const struct pulsar_parameters *parameters = loaded;
    struct pulsar_topic topic;
    form->target = "/admin/v2/clusters"; /* which any role may list */
    if (!parameters)
        return true;
    if (!pulsar_topic_parse(bytes_of(parameters->pulsar_topic), &topic, err))
        return false;
    const char *value = parameters->message.value;
    struct messages *messages = ARENA_NEW(arena, messages);
    messages->key = database_template(arena, parameters->message.key, PLACE_TEXT);
    messages->value = database_template(arena, strcmp(value, "${.}") != 0 ? value : NULL, PLACE_BODY);
    *form = (struct form){
        arena_printf(arena, "/topics/%.*s/%s/%s/%s", SHOW(topic.domain),
                     database_percent(arena, topic.tenant), database_percent(arena, topic.namespace),
                     database_percent(arena, topic.name)),
        {"{\"messages\":[", "]}"},
        ",",
        .own = messages,
    };
    return true;
}

static bool encode(const struct encoding *encoding, struct error *err)
{
    const struct messages *messages = encoding->own;
    const struct row *row = encoding_row(encoding);
    const struct scope *scope = encoding_scope(encoding);
    struct arena *arena = scope->arena;
    struct bytes key, payload = row->body;
    struct error has_no_key;
    if (messages->value && !template_text(messages->value, scope, &payload, err))
        return error_prefix(err, "message.value");
    bool has_key = template_text(messages->key, scope, &key, &has_no_key) && key.len;
    struct id_text id = id_text(row->message.id);
    struct value message =
        OBJECT(arena, {"key", has_key ? value_string(key) : UNDEFINED}, {"payload", value_string(payload)},
               {"eventTime", value_string(json_text(arena, value_int(row->message.time)))},
               {"properties", OBJECT(arena, {"idempotency_key", value_text(id.text)})});
    return json_write(encoding->lists, message, JSON_PLAIN) ||
           error_set(err, ERR_INVALID,
                     "the key or the message is not UTF-8 text, which is all that REST carries");
}

/* Nothing is split but what was too large, since a refused request may have been published in part. */
static enum verdict judge(const struct answer *answer)
{
    return answer->status == 200 && answer->json.type >= VALUE_ARRAY ? VERDICT_DELIVERED
                                                                     : answer_is_foreign(answer);
}

/* The broker gives every failure the same code, so it may be the message or the topic. One that it has
 * dropped as a duplicate has no error, and no place in a ledger. */
static enum verdict judge_row(const void *own, struct value result)
{
    (void)own;
    struct value code = value_get(result, "errorCode");
    bool is_dropped = bytes_start(value_bytes(value_get(result, "messageId")), BYTES("-1:"));
    return code.type == VALUE_INT && code.integer == 0 && !is_dropped ? VERDICT_DELIVERED : VERDICT_RETRY;
}

static const struct database_api api = {
    8080, "application/json", "Bearer", prepare, encode, judge, "messagePublishResults", judge_row,
};

DATABASE_DRIVER(pulsar, api);
