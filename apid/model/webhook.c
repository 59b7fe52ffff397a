#include "apid/model/webhook.h"

#include "apid/model/target.h"

#define CONNECTOR "weir-webhook"
#define MESSAGE_ACTION CONNECTOR "-messages"
#define CLIENT_ACTION CONNECTOR "-clients"
#define DESCRIPTION "Made from [webhook] in the configuration file."
#define USERNAME "coalesce(username, 'undefined')"

/* When a payload can be sent in the chosen encoding, and how. Any other is sent as base64. */
static const struct {
    const char *condition, *text;
} encodings[] = {
    [WEBHOOK_PLAIN] = {"is_utf8(payload)", "payload"},
    [WEBHOOK_BASE64] = {"true", "base64_encode(payload)"},
    [WEBHOOK_BASE62] = {"bytesize(payload) <= 262144", "base62_encode(payload)"},
};

static const struct {
    const char *id, *action, *topic, *columns;
} rules[WEBHOOK_EVENTS] = {
    [ON_CLIENT_CONNACK] = {CONNECTOR "-connack", "http:" CLIENT_ACTION, "$events/client_connack",
                           "'client_connack' AS action, clientid, " USERNAME
                           " AS username, keepalive, proto_ver, "
                           "CASE WHEN reason_code = 'success' THEN 'success' ELSE 'fail' END AS conn_ack"},
    [ON_CLIENT_DISCONNECTED] = {CONNECTOR "-disconnected", "http:" CLIENT_ACTION,
                                "$events/client_disconnected",
                                "'client_disconnected' AS action, clientid, " USERNAME " AS username, "
                                "CASE WHEN reason = 'normal' THEN 'normal' ELSE 'abnormal' END AS reason"},
    [ON_MESSAGE_PUBLISH] = {CONNECTOR "-publish", "http:" MESSAGE_ACTION, "#",
                            "clientid, " USERNAME " AS sender, topic, qos, flags.retain AS retain, "
                            "timestamp div 1000 AS ts"},
};

/* The encoding is a column too, but goes in a header. */
static const char message_body[] =
    "{\"action\":\"message_publish\",\"from_client_id\":\"${clientid}\",\"from_username\":\"${sender}\","
    "\"topic\":\"${topic}\",\"qos\":${qos},\"retain\":${retain},\"payload\":\"${text}\",\"ts\":${ts}}";

static struct value list_of(struct arena *arena, struct value item)
{
    struct builder list = builder_array(arena);
    builder_add(&list, item);
    return list.value;
}

/* Each once; empty if the event is not asked for. */
static struct value filters_of(struct arena *arena, const struct webhook_settings *webhook,
                               enum webhook_event event)
{
    struct builder seen = builder_object(arena), filters = builder_array(arena);
    const struct webhook_rule *given = webhook->events.items;
    for (size_t i = 0; i < webhook->events.count; i++)
        if (given[i].event == event)
            builder_put(&seen, bytes_of(given[i].topic ?: rules[event].topic), NULL_VALUE);
    EACH_MEMBER(filter, seen.value)
        builder_add(&filters, value_string(filter->key));
    return filters.value;
}

static void add_quoted(struct buffer *sql, struct bytes text)
{
    buffer_add_char(sql, '"');
    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == '"')
            buffer_add_char(sql, '"');
        buffer_add_char(sql, text.data[i]);
    }
    buffer_add_char(sql, '"');
}

static struct value sql_of(struct arena *arena, enum webhook_event event, enum webhook_encoding encoding,
                           struct value filters)
{
    SCOPED(buffer) sql = {0};
    buffer_printf(&sql, "SELECT %s", rules[event].columns);
    if (event == ON_MESSAGE_PUBLISH)
        buffer_printf(&sql,
                      ", CASE WHEN %s THEN '%s' ELSE 'base64' END AS encoding"
                      ", CASE WHEN encoding = 'base64' THEN base64_encode(payload) ELSE %s END AS text",
                      encodings[encoding].condition, webhook_encoding_names[encoding],
                      encodings[encoding].text);
    EACH_ITEM(filter, filters) {
        buffer_printf(&sql, filter == filters.items ? " FROM " : ", ");
        add_quoted(&sql, value_bytes(*filter));
    }
    return value_string(arena_copy(arena, buffer_bytes(&sql)));
}

/* Returns whether the file asks for the event. */
static bool impose_rule(struct arena *arena, const struct webhook_settings *webhook, enum webhook_event event)
{
    struct value filters = filters_of(arena, webhook, event), action = value_text(rules[event].action);
    struct value doc =
        OBJECT(arena, {"name", value_text(rules[event].id)}, {"description", value_text(DESCRIPTION)},
               {"enable", value_bool(true)}, {"sql", sql_of(arena, event, webhook->body.encoding, filters)},
               {"dialect", value_text(dialect_names[DIALECT_EMQX])}, {"from", filters},
               {"actions", list_of(arena, OBJECT(arena, {"action", action}))},
               {"given_actions", list_of(arena, action)});
    config_impose(OBJECT_RULE, bytes_of(rules[event].id), filters.len ? doc : UNDEFINED);
    return filters.len;
}

/* Undefined settings remove it. */
static bool impose_target(struct arena *arena, enum object_kind kind, const char *name, struct value settings,
                          struct error *err)
{
    struct target target = {bytes_of(arena_printf(arena, "http:%s", name))};
    struct value envelope =
        OBJECT(arena, {"type", value_text("http")}, {"name", value_text(name)},
               {"description", value_text(DESCRIPTION)},
               {"connector", kind == OBJECT_ACTION ? value_text("http:" CONNECTOR) : UNDEFINED});
    if (value_is_set(settings) &&
        !target_from_body(arena, kind, with_members(arena, envelope, settings), &target, err))
        return error_prefix(err, "[webhook]");
    config_impose(kind, target.id, target.doc);
    return true;
}

static struct value connector_settings(struct arena *arena, const struct webhook_settings *webhook)
{
    struct builder headers = builder_object(arena);
    for (size_t i = 0; i < webhook->headers.count; i++)
        builder_append(&headers, bytes_of(webhook->headers.items[i].name),
                       value_text(webhook->headers.items[i].text));
    return OBJECT(arena, {"url", value_text(webhook->url)}, {"headers", headers.value},
                  {"pool_size", value_int(webhook->pool_size)});
}

static struct value action_settings(struct arena *arena, struct value parameters, int64_t window)
{
    return OBJECT(arena, {"parameters", parameters},
                  {"resource_opts", OBJECT(arena, {"inflight_window", value_int(window)})});
}

/* Both client events share an action with one request under way, which keeps their order. */
bool webhook_impose(const struct webhook_settings *webhook, struct error *err)
{
    SCOPED(arena) scratch = {0};
    struct arena *arena = &scratch;
    bool messages = impose_rule(arena, webhook, ON_MESSAGE_PUBLISH);
    bool clients = impose_rule(arena, webhook, ON_CLIENT_CONNACK);
    clients |= impose_rule(arena, webhook, ON_CLIENT_DISCONNECTED);

    struct value of_messages =
        action_settings(arena,
                        OBJECT(arena, {"body", value_text(message_body)},
                               {"headers", OBJECT(arena, {"X-Payload-Encoding", value_text("${encoding}")})}),
                        MAX(4 * webhook->pool_size, 100));
    struct value of_clients = action_settings(arena, value_object(NULL, 0), 1);
    return impose_target(arena, OBJECT_CONNECTOR, CONNECTOR,
                         messages || clients ? connector_settings(arena, webhook) : UNDEFINED, err) &&
           impose_target(arena, OBJECT_ACTION, MESSAGE_ACTION, messages ? of_messages : UNDEFINED, err) &&
           impose_target(arena, OBJECT_ACTION, CLIENT_ACTION, clients ? of_clients : UNDEFINED, err);
}
