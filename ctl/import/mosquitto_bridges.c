/* A bridge becomes a connector. Each topic that goes out is a rule on its one action, and each that comes in
 * is a source and a rule that republishes. */
#include <ctype.h>
#include <inttypes.h>

#include "common/map.h"
#include "common/secret.h"
#include "common/topic.h"
#include "ctl/import/lines.h"
#include "ctl/import/mosquitto.h"
#include "ctl/import/parts.h"
#include "proto/kind.h"

#define SYSTEM_AUTHORITIES "/etc/ssl/certs /etc/ssl/certs/"

/* topic PATTERN [DIRECTION [QOS [LOCAL_PREFIX [REMOTE_PREFIX]]]] */
struct route {
    const char *at, *local_prefix, *remote_prefix, *local_filter, *remote_filter;
    bool goes_out, comes_in;
    int qos;
};

static const char *take_part(struct arena *arena, const char **rest)
{
    const char *word = take_word(arena, rest);
    return strcmp(word, "\"\"") == 0 ? "" : word;
}

static bool read_route(struct plan *plan, struct given given, struct route *route)
{
    struct arena *arena = &plan->arena;
    const char *pattern = take_part(arena, &given.text);
    const char *direction =
        *given.text ? arena_lower(arena, bytes_of(take_word(arena, &given.text))).data : "out";
    const char *qos = *given.text ? take_word(arena, &given.text) : "0";
    if (!is_among("in out both", direction) || !is_among("0 1 2", qos))
        return plan_fail(plan, given.at, "expected a topic; in, out or both; a QoS; and two prefixes");
    *route =
        (struct route){given.at, .goes_out = *direction != 'i', .comes_in = *direction != 'o', *qos - '0'};
    if (*given.text == '#')
        given.text = "";
    route->local_prefix = take_part(arena, &given.text);
    route->remote_prefix = take_part(arena, &given.text);
    route->local_filter = arena_printf(arena, "%s%s", route->local_prefix, pattern);
    route->remote_filter = arena_printf(arena, "%s%s", route->remote_prefix, pattern);
    if (strchr(route->local_filter, '"'))
        return plan_fail(plan, given.at, "a rule cannot select a topic with \" in it; remove this line");
    return (topic_check_filter(bytes_of(route->local_filter), &plan->err) &&
            topic_check_filter(bytes_of(route->remote_filter), &plan->err)) ||
           error_prefix(&plan->err, "%s", given.at);
}

static void add_sql_string(struct buffer *sql, const char *text)
{
    buffer_add_char(sql, '\'');
    for (; *text; text++)
        buffer_add(sql, *text == '\'' ? BYTES("''") : (struct bytes){text, 1});
    buffer_add_char(sql, '\'');
}

static void select_topic(struct buffer *sql, const char *removed, const char *added)
{
    buffer_add(sql, BYTES("SELECT concat("));
    add_sql_string(sql, added);
    buffer_add(sql, BYTES(", rm_prefix(topic, "));
    add_sql_string(sql, removed);
    buffer_add(sql, BYTES(")) AS topic"));
}

static const char *id_of(struct plan *plan, const char *name, const char *direction, uint32_t index)
{
    return arena_printf(&plan->arena, "%s-%s-%u", name, direction, index + 1);
}

static void add_rule(struct plan *plan, const char *at, const char *id, struct buffer *sql,
                     struct value action)
{
    struct arena *arena = &plan->arena;
    part_add(plan, PART_RULES, at,
             value_copy(arena, OBJECT(arena, {"id", value_text(id)}, {"dialect", value_text("emqx")},
                                      {"sql", value_string(buffer_bytes(sql))},
                                      {"actions", value_array(&action, 1)})));
}

static struct value on_connector(struct arena *arena, const char *connector, const char *name,
                                 struct value parameters)
{
    return OBJECT(arena, {"type", value_text("mqtt")}, {"name", value_text(name)},
                  {"connector", value_text(connector)}, {"parameters", parameters});
}

static struct value publishing(struct arena *arena, bool may_retain)
{
    return OBJECT(arena, {"topic", value_text("${topic}")}, {"payload", value_text("${payload}")},
                  {"qos", value_text("${qos}")},
                  {"retain", may_retain ? value_text("${retain}") : value_bool(false)});
}

static void plan_incoming(struct plan *plan, const char *name, const struct route *route, uint32_t index)
{
    struct arena *arena = &plan->arena;
    const char *id = id_of(plan, name, "in", index);
    part_add(plan, PART_SOURCES, route->at,
             on_connector(
                 arena, name, id,
                 OBJECT(arena, {"topic", value_text(route->remote_filter)}, {"qos", value_int(route->qos)})));
    SCOPED(buffer) sql = {0};
    select_topic(&sql, route->remote_prefix, route->local_prefix);
    buffer_printf(&sql, ", qos, retain FROM \"$bridges/mqtt:%s\"", id);
    add_rule(plan, route->at, id, &sql,
             OBJECT(arena, {"function", value_text("republish")}, {"args", publishing(arena, true)}));
    if (topic_is_reserved(bytes_of(route->local_filter)))
        plan_note(plan, route->at, "only Weir publishes under %s, so this needs another local prefix",
                  route->local_filter);
}

static bool overlap(const char *a, const char *b)
{
    SCOPED(buffer) both = {0};
    return topic_intersect(bytes_of(a), bytes_of(b), &both);
}

/* What the bridge brought in has its rule's id as its client id, and must not go back. */
static void plan_outgoing(struct plan *plan, const char *name, const struct route *routes, uint32_t count,
                          uint32_t index)
{
    const struct route *route = &routes[index];
    SCOPED(buffer) sql = {0};
    select_topic(&sql, route->local_prefix, route->remote_prefix);
    buffer_printf(&sql, ", CASE WHEN qos > %d THEN %d ELSE qos END AS qos FROM \"%s\"", route->qos,
                  route->qos, route->local_filter);
    const char *joint = "WHERE";
    for (uint32_t i = 0; i < count; i++) {
        if (!overlap(routes[i].local_filter, route->local_filter))
            continue;
        if (routes[i].goes_out && i < index)
            plan_note(plan, route->at, "a message that also matches %s goes out twice", routes[i].at);
        if (routes[i].comes_in) {
            buffer_printf(&sql, " %s clientid <> '%s'", joint, id_of(plan, name, "in", i));
            joint = "AND";
        }
    }
    add_rule(plan, route->at, id_of(plan, name, "out", index), &sql,
             value_text(arena_printf(&plan->arena, "mqtt:%s", name)));
    if (route->qos == 0)
        plan_note(plan, route->at,
                  "QoS 0 weakens the promise: the other broker does not promise to keep the message");
    if (has_prefix(route->local_filter, "$SYS"))
        plan_note(plan, route->at, "rules do not see $SYS, so nothing will go out");
}

/* Mosquitto's port is 1883 with TLS too, and follows the last colon. */
static const char *server_of(struct plan *plan, struct given address)
{
    const char *first = take_word(&plan->arena, &address.text), *colon = strrchr(first, ':');
    if (*address.text && *address.text != '#')
        plan_skip(plan, address.at, "any address but the first", "a connector has one");
    if (!colon)
        return arena_printf(&plan->arena, "%s:1883", first);
    bool needs_brackets = colon != strchr(first, ':') && *first != '[';
    return needs_brackets ? arena_printf(&plan->arena, "[%.*s]%s", (int)(colon - first), first, colon)
                          : first;
}

static struct value config_of(struct plan *plan, const struct bridge *bridge)
{
    struct arena *arena = &plan->arena;
    struct bytes version = bytes_of(bridge->version.text);
    bool is_v5 = bytes_is(version, "mqttv50");
    struct value ssl = OBJECT(
        arena, {"enable", value_bool(true)}, {"cacertfile", value_text(bridge->cafile.text)},
        {"certfile", value_text(bridge->certfile.text)}, {"keyfile", value_text(bridge->keyfile.text)});
    int64_t keepalive = bridge->keepalive.at ? bridge->keepalive.number : 60;
    return OBJECT(
        arena, {"server", value_text(server_of(plan, bridge->address))},
        {"proto_ver", value_text(is_v5                          ? "v5"
                                 : bytes_is(version, "mqttv31") ? "v3"
                                                                : "v4")},
        {"bridge_mode", value_bool(!is_v5 && (!bridge->try_private.at || bridge->try_private.number))},
        {"clientid", value_text(bridge->clientid.text)}, {"username", value_text(bridge->username.text)},
        {"password", value_text(bridge->password.text)},
        {"clean_start", bridge->cleansession.number ? value_bool(true) : UNDEFINED},
        {"keepalive", value_text(arena_printf(arena, "%" PRId64 "s", keepalive))},
        {"ssl", bridge->cafile.at || bridge->capath.at ? ssl : UNDEFINED});
}

/* It stays off rather than trust more, or send more in the clear, than it did. */
static bool plan_connector(struct plan *plan, const struct bridge *bridge, const char *name)
{
    struct arena *arena = &plan->arena;
    if (!bridge->address.at)
        return plan_fail(plan, bridge->name.at, "this bridge has no address");
    if (secret_is_reference(bytes_of(bridge->password.text)))
        return plan_fail(plan, bridge->password.at,
                         "Weir would take this password as a reference to a secret");
    struct value body = config_of(plan, bridge);
    if (!kind_load_connector(kind_find(BYTES("mqtt")), body, arena, &plan->err))
        return error_prefix(&plan->err, "%s", bridge->name.at);
    bool lacks_authorities =
        bridge->capath.at && (bridge->cafile.at || !is_among(SYSTEM_AUTHORITIES, bridge->capath.text));
    if (lacks_authorities)
        plan_skip(plan, bridge->capath.at, bridge->capath.name, "Weir takes its authorities from one file");
    bool stays_off = bridge->guarded || (lacks_authorities && !bridge->cafile.at);
    if (stays_off)
        plan_note(plan, bridge->name.at,
                  "this bridge stays off: it relies on something that is not carried over");
    body = value_with(arena, value_with(arena, body, "type", value_text("mqtt")), "name", value_text(name));
    part_add(plan, PART_CONNECTORS, bridge->name.at,
             value_with(arena, body, "enable", value_bool(!stays_off)));
    return true;
}

static bool plan_bridge(struct plan *plan, const struct bridge *bridge, const char *name)
{
    struct arena *arena = &plan->arena;
    uint32_t count = bridge->topics.count;
    struct route *routes = arena_zalloc(arena, count * sizeof(*routes));
    bool sends = false, may_retain = !bridge->outgoing_retain.at || bridge->outgoing_retain.number;
    if (!plan_connector(plan, bridge, name))
        return false;
    for (uint32_t i = 0; i < count; i++)
        if (!read_route(plan, bridge->topics.items[i], &routes[i]))
            return false;
    for (uint32_t i = 0; i < count; i++) {
        if (routes[i].comes_in)
            plan_incoming(plan, name, &routes[i], i);
        if (routes[i].goes_out)
            plan_outgoing(plan, name, routes, count, i);
        sends |= routes[i].goes_out;
    }
    if (sends)
        part_add(plan, PART_ACTIONS, bridge->name.at,
                 on_connector(arena, name, name, publishing(arena, may_retain)));
    return true;
}

static struct bytes plain_name(struct arena *arena, const char *given)
{
    char *name = (char *)arena_printf(arena, "%s%s", isalnum((unsigned char)*given) ? "" : "bridge", given);
    for (char *each = name; *each; each++)
        *each = isalnum((unsigned char)*each) || strchr("-.", *each) ? *each : '_';
    return bytes_of(name);
}

bool mosquitto_plan_bridges(struct mosquitto *config)
{
    struct plan *plan = config->plan;
    SCOPED(map) names = {0};
    VECTOR_EACH(bridge, &config->bridges) {
        struct bytes *name = ARENA_NEW(&plan->arena, bytes);
        *name = plain_name(&plan->arena, bridge->name.text);
        if (map_find(&names, *name))
            return plan_fail(plan, bridge->name.at, "two bridges would be named %s; rename one", name->data);
        map_add(&names, name);
        if (!plan_bridge(plan, bridge, name->data))
            return false;
    }
    return true;
}
