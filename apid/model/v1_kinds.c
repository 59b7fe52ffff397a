#include "apid/model/v1_kinds.h"

#include <inttypes.h>

#include "apid/model/mask.h"
#include "apid/model/target.h"
#include "apid/model/v1_brokers.h"
#include "common/line_protocol.h"

/* How the checks of a connector and of an action name the sections. */
static const char *const section_paths[] = {"", "parameters.", "resource_opts."};

struct v1_kind {
    const char *const *names; /* the first is its own */
    const char *type;
    const struct move *moves;
    /* For what moves cannot say: these settings are left to .finish, which may also alter the sections. */
    const struct field *other_fields;
    bool (*finish)(struct arena *arena, struct value others, struct value *sections, struct error *err);
};

static const struct move no_moves[] = {{0}};
static const struct field no_fields[] = {{0}};

static const struct move webhook_moves[] = {
    {"url", CONFIG, "url"},
    {"headers", CONFIG, "headers"},
    {"auth", CONFIG, "auth"},
    {"signature", CONFIG, "signature"},
    {"timeout_ms", CONFIG, "request_timeout", .milliseconds = true},
    {"method", PARAMETERS, "method"},
    {"body_format", PARAMETERS, "body_format",
     .renames = CHOICES("rawjson", "json", "jsonbatcharray", "json_array", "formurlencoded", "form")},
    {"batch_size", RESOURCE_OPTS, "batch_size"},
    {"batch_bytes", RESOURCE_OPTS, "batch_bytes"},
    {"linger_ms", RESOURCE_OPTS, "batch_time", .milliseconds = true},
    {"max_retries", RESOURCE_OPTS, "max_retries"},
    {"initial_backoff_ms", RESOURCE_OPTS, "initial_backoff", .milliseconds = true},
    {"max_backoff_ms", RESOURCE_OPTS, "max_backoff", .milliseconds = true},
    {0},
};

/* A batch needs both a size and a time, so whoever asks for batches gets v1's default for what is left out.
 */
static bool finish_webhook(struct arena *arena, struct value others, struct value *sections,
                           struct error *err)
{
    (void)others, (void)err;
    struct value opts = sections[RESOURCE_OPTS];
    if (value_is_set(value_get(opts, "batch_size")) || value_is_set(value_get(opts, "batch_time")) ||
        bytes_is(value_bytes(value_get(sections[PARAMETERS], "body_format")), "json_array"))
        sections[RESOURCE_OPTS] = with_members(
            arena, OBJECT(arena, {"batch_size", value_int(100)}, {"batch_time", value_text("50ms")}), opts);
    return true;
}

static const struct move redis_moves[] = {{"endpoint", CONFIG, "url"}, {0}};

enum redis_command { XADD, SET, HSET, PUBLISH };

struct redis {
    enum redis_command command;
    const char *stream_template, *key_template, *field_template, *channel_template;
    int64_t maxlen, ttl_seconds;
};

static const struct field redis_fields[] = {
    FIELD(redis, command, .required = true, .choices = CHOICES("xadd", "set", "hset", "publish"),
          .doc = "What is done with each row."),
    FIELD(redis, stream_template, .min = 1, .doc = "For xadd: the stream."),
    FIELD(redis, maxlen, .min = 1, .doc = "For xadd: about how many entries the stream keeps."),
    FIELD(redis, key_template, .min = 1, .doc = "For set and hset: the key."),
    FIELD(redis, ttl_seconds, .min = 1, .doc = "For set: how long the key lasts."),
    FIELD(redis, field_template, .min = 1, .doc = "For hset: the field."),
    FIELD(redis, channel_template, .min = 1, .doc = "For publish: the channel."),
    {0},
};

/* One part of a command: fixed words, then a setting's value. If an optional setting is absent, so are its
 * words. */
struct clause {
    const char *words, *setting;
    bool optional;
};

static const struct clause redis_commands[][4] = {
    [XADD] = {{"XADD", "stream_template"}, {"MAXLEN ~", "maxlen", .optional = true}, {"* payload ${.}"}},
    [SET] = {{"SET", "key_template"}, {"${.}"}, {"EX", "ttl_seconds", .optional = true}},
    [HSET] = {{"HSET", "key_template"}, {"", "field_template"}, {"${.}"}},
    [PUBLISH] = {{"PUBLISH", "channel_template"}, {"${.}"}},
};

static void add_clause(struct builder *command, const char *words, struct value setting)
{
    for (struct bytes rest = bytes_of(words); rest.len;)
        builder_add(command, value_string(bytes_cut(&rest, ' ')));
    if (setting.type == VALUE_INT)
        setting = value_text(arena_printf(command->arena, "%" PRId64, setting.integer));
    if (value_is_set(setting))
        builder_add(command, setting);
}

static bool finish_redis(struct arena *arena, struct value others, struct value *sections, struct error *err)
{
    struct redis redis = {0};
    if (!fields_load_at("config", redis_fields, others, arena, &redis, err))
        return false;
    if (!value_is_set(value_get(sections[CONFIG], "url")))
        return error_set(err, ERR_INVALID, "config.endpoint: is required");
    const char *name = redis_fields[0].choices[redis.command];
    struct value unused = value_with(arena, others, "command", UNDEFINED);
    struct builder command = builder_array(arena);
    for (const struct clause *clause = redis_commands[redis.command]; clause->words; clause++) {
        struct value setting = clause->setting ? value_get(others, clause->setting) : UNDEFINED;
        if (value_is_set(setting))
            unused = value_with(arena, unused, clause->setting, UNDEFINED);
        if (value_is_set(setting) || !clause->setting)
            add_clause(&command, clause->words, setting);
        else if (!clause->optional)
            return error_set(err, ERR_INVALID, "config.%s: is required with %s", clause->setting, name);
    }
    EACH_MEMBER(member, unused)
        if (value_is_set(member->value))
            return error_set(err, ERR_INVALID, "config.%.*s: has no use with %s", SHOW(member->key), name);
    sections[PARAMETERS] = OBJECT(arena, {"command_template", command.value});
    return true;
}

static const struct move influxdb_moves[] = {
    {"endpoint", CONFIG, "server"},
    {"ssl", CONFIG, "ssl"},
    {"request_timeout_ms", CONFIG, "request_timeout", .milliseconds = true},
    {"precision", PARAMETERS, "precision"},
    {"batch_size", RESOURCE_OPTS, "batch_size"},
    {"batch_timeout_ms", RESOURCE_OPTS, "batch_time", .milliseconds = true},
    {0},
};

struct influxdb {
    const char *bucket, *org, *token, *measurement_template;
};

static const struct field influxdb_fields[] = {
    FIELD(influxdb, bucket, .required = true, .min = 1, .doc = "Where points go."),
    FIELD(influxdb, org, .required = true, .min = 1, .doc = "The bucket's organization."),
    FIELD(influxdb, token, .secret = true, .min = 1, .doc = "The API token."),
    FIELD(influxdb, measurement_template, .required = true, .min = 1, .doc = "Each point's measurement."),
    {0},
};

/* A point is tagged with its topic, and has a field for each of the row's columns. */
static bool finish_influxdb(struct arena *arena, struct value others, struct value *sections,
                            struct error *err)
{
    struct influxdb given = {0};
    if (!fields_load_at("config", influxdb_fields, others, arena, &given, err))
        return false;
    SCOPED(buffer) syntax = {0};
    if (!line_escape(&syntax, bytes_of(given.measurement_template), false, BYTES("measurement_template"),
                     err))
        return error_prefix(err, "config");
    struct value access =
        OBJECT(arena, {"influxdb_type", value_text("influxdb_api_v2")}, {"bucket", value_text(given.bucket)},
               {"org", value_text(given.org)}, {"token", value_text(given.token)});
    sections[CONFIG] = value_with(arena, sections[CONFIG], "parameters", access);
    sections[PARAMETERS] =
        value_with(arena, sections[PARAMETERS], "write_syntax",
                   value_text(arena_printf(arena, "%s,topic=${topic} ${.}", buffer_text(&syntax))));
    return true;
}

static const struct move sql_moves[] = {
    {"connection_url", CONFIG, "url"},
    {"pool_size", CONFIG, "pool_size"},
    {"sql_template", PARAMETERS, "sql"},
    {"batch_size", RESOURCE_OPTS, "batch_size"},
    {"batch_timeout_ms", RESOURCE_OPTS, "batch_time", .milliseconds = true},
    {0},
};

static const struct v1_kind v1_kinds[] = {
    {CHOICES("webhook", "http", "rest"), "http", webhook_moves, no_fields, finish_webhook},
    {CHOICES("influxdb", "influx"), "influxdb", influxdb_moves, influxdb_fields, finish_influxdb},
    {CHOICES("kafka"), "kafka", v1_kafka_moves, v1_kafka_fields, v1_finish_kafka},
    {CHOICES("mqtt_bridge"), "mqtt", v1_mqtt_moves, v1_mqtt_fields, v1_finish_mqtt},
    {CHOICES("mysql", "mariadb"), "mysql", sql_moves, no_fields},
    {CHOICES("postgres", "postgresql"), "pgsql", sql_moves, no_fields},
    {CHOICES("redis"), "redis", redis_moves, redis_fields, finish_redis},
    {CHOICES("console", "logger"), "console", no_moves, no_fields},
};

/* A kind without a row keeps the settings that it has in /api/v5, with those of its action under `action`. */
static const struct v1_kind *find_kind(struct arena *arena, const char *name, struct error *err)
{
    for (const struct v1_kind *kind = v1_kinds; kind < v1_kinds + ARRAY_LEN(v1_kinds); kind++)
        for (const char *const *alias = kind->names; *alias; alias++)
            if (bytes_is_nocase(bytes_of(name), *alias))
                return kind;
    const struct kind *type = target_kind(bytes_of(name), err);
    if (!type) {
        error_set(err, ERR_INVALID, "kind%s", strchr(err->message, ':'));
        return NULL;
    }
    struct v1_kind *kind = ARENA_NEW(arena, v1_kind);
    *kind = (struct v1_kind){type->names, type->names[0], no_moves};
    return kind;
}

static bool take_as_given(struct arena *arena, struct value config, struct value *sections, struct error *err)
{
    struct action {
        struct value parameters, resource_opts;
    } action = {0};
    static const struct field fields[] = {FIELD(action, parameters), FIELD(action, resource_opts), {0}};
    if (!fields_load_at("config.action", fields, value_get(config, "action"), arena, &action, err))
        return false;
    sections[CONFIG] = value_with(arena, config, "action", UNDEFINED);
    sections[PARAMETERS] = action.parameters;
    sections[RESOURCE_OPTS] = action.resource_opts;
    return true;
}

static bool convert(struct arena *arena, const struct move *move, struct value *value, struct error *err)
{
    if (move->milliseconds) {
        if (value->type != VALUE_INT || value->integer < 0)
            return error_set(err, ERR_INVALID, "config.%s: expected a number of milliseconds", move->from);
        *value = value_text(arena_printf(arena, "%" PRId64 "ms", value->integer));
    }
    SCOPED(buffer) known = {0};
    for (const char *const *pair = move->renames; pair && *pair; pair += 2) {
        if (bytes_is_nocase(value_bytes(*value), pair[0])) {
            *value = value_text(pair[1]);
            return true;
        }
        buffer_printf(&known, "%s%s", known.len ? ", " : "", pair[0]);
    }
    return !move->renames ||
           error_set(err, ERR_INVALID, "config.%s: expected one of %s", move->from, buffer_text(&known));
}

static bool fill_sections(struct arena *arena, const struct v1_kind *kind, struct value config,
                          struct value *sections, struct error *err)
{
    if (value_is_set(config) && config.type != VALUE_OBJECT)
        return error_set(err, ERR_INVALID, "config: expected an object, not %s", value_type_name(config));
    if (!kind->other_fields)
        return take_as_given(arena, config, sections, err);
    struct halves parts = split_members(arena, config, kind->other_fields);
    EACH_MEMBER(member, parts.others) {
        const struct move *move = kind->moves;
        while (move->from && !bytes_is(member->key, move->from))
            move++;
        if (!move->from)
            return error_set(err, ERR_INVALID, "config.%.*s: unknown field",
                             SHOW(bytes_head(member->key, 128)));
        struct value value = member->value;
        if (value_is_set(value) && !convert(arena, move, &value, err))
            return false;
        sections[move->section] = value_with(arena, sections[move->section], move->to, value);
    }
    return !kind->finish || kind->finish(arena, parts.known, sections, err);
}

/* Makes an error about a moved setting name it as the user wrote it. */
static bool rename_in_error(struct arena *arena, const struct v1_kind *kind, struct error *err)
{
    for (const struct move *move = kind->moves; move->from; move++) {
        struct bytes path = bytes_of(arena_printf(arena, "%s%s", section_paths[move->section], move->to));
        if (bytes_start(bytes_of(err->message), path))
            return error_set(err, err->code, "config.%s%s", move->from, err->message + path.len);
    }
    return false;
}

bool v1_translate(struct arena *arena, const char *name, const char *kind_name, struct value config,
                  struct v1_target *out, struct error *err)
{
    struct value sections[SECTIONS] = {0};
    const struct v1_kind *kind = find_kind(arena, kind_name, err);
    const struct kind *type = kind ? target_kind(bytes_of(kind->type), err) : NULL;
    if (!type || !fill_sections(arena, kind, config, sections, err))
        return false;

    out->id = target_v1_id(arena, bytes_of(name));
    const struct object *stored = config_find(OBJECT_CONNECTOR, out->id);
    struct value old_config = stored ? value_get(object_value(stored, arena), "config") : UNDEFINED;
    if (!unmask_secrets(arena, type->connector_fields, &sections[CONFIG], old_config, err))
        return rename_in_error(arena, kind, err);

    struct value shared = OBJECT(arena, {"type", value_text(kind->type)}, {"name", value_text(name)},
                                 {"enable", value_bool(true)});
    out->connector = with_members(
        arena, shared, OBJECT(arena, {"config", sections[CONFIG]}, {"v1_kind", value_text(kind->names[0])}));
    out->action =
        with_members(arena, shared,
                     OBJECT(arena, {"connector", value_string(out->id)}, {"parameters", sections[PARAMETERS]},
                            {"resource_opts", sections[RESOURCE_OPTS]}));
    return (target_check(arena, OBJECT_CONNECTOR, out->connector, err) &&
            target_check(arena, OBJECT_ACTION, out->action, err)) ||
           rename_in_error(arena, kind, err);
}
