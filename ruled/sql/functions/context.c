#include "common/topic.h"
#include "ruled/sql/columns.h"
#include "ruled/sql/functions/catalog.h"
#include "ruled/sql/paths.h"

static void *find_column(struct bytes name, struct error *err)
{
    const struct column *column = bytes_is(name, "source") ? &bridge_columns : column_find(name);
    if (!column) {
        struct nearest nearest = column_nearest(name);
        error_set(err, ERR_INVALID, "a message has no column %.*s%s", SHOW(bytes_head(name, 40)),
                  nearest_hint(&nearest).text);
    }
    return (void *)column;
}

static const struct preparer column_by_name = {.argument = 0, .prepare = find_column};

static struct value sql_meta(const struct call *call)
{
    return column_read(call->run, call->prepared);
}

static void *find_key(struct bytes name, struct error *err)
{
    return find_column(bytes_is_nocase(name, "messageId") || bytes_is(name, "*") ? BYTES("id") : name, err);
}

static const struct preparer key_by_name = {.argument = 0, .prepare = find_key};

static struct value stream_meta(const struct call *call)
{
    struct run *run = call->run;
    if (!bytes_is(string_arg(call, 0), "*"))
        return sql_meta(call);
    return OBJECT(run->arena, {"topic", column_read(run, column_find(BYTES("topic")))},
                  {"qos", column_read(run, column_find(BYTES("qos")))}, {"messageId", sql_meta(call)});
}

static struct value own_column(const struct call *call)
{
    return column_read(call->run, column_find(bytes_of(call->function->detail)));
}

static struct value sql_topic(const struct call *call)
{
    struct value topic = own_column(call);
    if (!is_given(call, 0))
        return topic;
    struct bytes rest = value_bytes(topic);
    for (int64_t level = 1; rest.data && spend(call->run, WORK_PER_VALUE); level++) {
        struct bytes name = bytes_cut(&rest, '/');
        if (level == int_arg(call, 0))
            return value_string(name);
    }
    return UNDEFINED;
}

static struct value sql_flag(const struct call *call)
{
    return path_step(call->run, own_column(call), call->args[0]);
}

static struct value sql_payload(const struct call *call)
{
    if (!is_given(call, 0))
        return own_column(call);
    return path_follow(call->run, column_read(call->run, &payload_as_json), string_arg(call, 0));
}

enum { BY_NAME, BY_FILTER };

static struct value contains_topic(const struct call *call)
{
    struct bytes wanted = string_arg(call, 1);
    EACH_ITEM(item, admit(call->run, call->args[0])) {
        struct bytes filter = value_bytes(item->type == VALUE_OBJECT ? value_get(*item, "topic") : *item);
        if (!filter.data ||
            (is_given(call, 2) && !is_same(call->run, value_get(*item, "qos"), call->args[2])))
            continue;
        if (spend(call->run, wanted.len) &&
            (call->function->variant == BY_FILTER ? topic_matches : bytes_equal)(filter, wanted))
            return value_bool(true);
    }
    return value_bool(false);
}

#define OF_COLUMN(name) .role = OF_MESSAGE, .detail = (name)

static const struct function functions[] = {
    {"meta", "name column", sql_meta, "Any column of the message, whatever keys the payload has.",
     "meta(flags).retain", "false", .role = OF_MESSAGE, .preparer = &column_by_name},
    {"meta", "name key", stream_meta,
     "`topic`, `qos`, `messageId` or any other column of the message; `*` gives those three.", "meta(topic)",
     "\"plant/pump/4\"", .role = OF_MESSAGE, .preparer = &key_by_name, STREAM_ROW},
    {"mqtt", "name key", stream_meta, "The same as meta in `stream`.", "mqtt(qos)", "1", .role = OF_MESSAGE,
     .preparer = &key_by_name, STREAM_ROW},
    {"topic", "int level?", sql_topic, "The topic, or one level of it, counted from 1.", "topic(2)",
     "\"pump\"", OF_COLUMN("topic")},
    {"qos", "", own_column, "The QoS of the publish.", "qos()", "1", OF_COLUMN("qos")},
    {"msgid", "", own_column, "The message's id, in 32 hex digits.", "strlen(msgid())", "32",
     OF_COLUMN("id")},
    {"flags", "", own_column, "The flags of the publish.", "flags()", "{\"dup\":false,\"retain\":false}",
     OF_COLUMN("flags")},
    {"flag", "string name", sql_flag, "One flag of the publish.", "flag('retain')", "false",
     OF_COLUMN("flags")},
    {"clientid", "", own_column, "The publisher's client id.", "clientid()", "\"pump-4\"",
     OF_COLUMN("clientid")},
    {"username", "", own_column, "The publisher's user name.", "username()", "\"plant\"",
     OF_COLUMN("username")},
    {"peerhost", "", own_column, "The publisher's address.", "peerhost()", "\"192.0.2.7\"",
     OF_COLUMN("peerhost")},
    {"clientip", "", own_column, "The same as peerhost.", "clientip()", "\"192.0.2.7\"",
     OF_COLUMN("peerhost")},
    {"payload", "string path?", sql_payload, "The payload's bytes, or what lies at a dotted path in it.",
     "payload('temp')", "21.5", OF_COLUMN("payload")},
    {"contains_topic", "array topics, string topic, int qos?", contains_topic,
     "Whether the topic is among the strings, or the maps of `topic` and `qos`.",
     "contains_topic(['a/b', 'c'], 'c')", "true", .variant = BY_NAME},
    {"contains_topic_match", "array filters, string topic, int qos?", contains_topic,
     "The same, for filters that match the topic.", "contains_topic_match(['a/+'], 'a/b')", "true",
     .variant = BY_FILTER},
    {0},
};

const struct function_group context_functions = {"The message", functions};
