/* Reads mosquitto.conf and the files that it includes. */
#include "ctl/import/mosquitto.h"

#include <ctype.h>
#include <dirent.h>
#include <inttypes.h>
#include <unistd.h>

#include "common/encode.h"

enum syntax { TEXT, WORD, PATH, BOOLEAN, NUMBER };

struct option_row {
    const char *names; /* one with a final "_" is a prefix */
    bool (*take)(struct mosquitto *config, const struct option_row *row, struct given given);
    enum syntax syntax;
    const char *detail; /* Weir's key, the reason that it has none, or the words that are allowed */
    const char *usual;  /* a value that needs no carrying over */
    size_t offset;
};

static bool read_lines(struct mosquitto *config, const struct line *lines);

static struct listener *current(struct mosquitto *config)
{
    return &config->listeners.items[config->listeners.count - 1];
}

static bool keep(struct mosquitto *config, const struct option_row *row, void *holder, struct given given)
{
    struct given *slot = (struct given *)((char *)holder + row->offset);
    if (row->syntax == PATH && slot->at)
        return plan_fail(config->plan, given.at, "%s was already given at %s", given.name, slot->at);
    if (row->detail && !is_among(row->detail, given.text))
        return plan_fail(config->plan, given.at, "%s: expected one of: %s", given.name, row->detail);
    *slot = given;
    return true;
}

static bool of_listener(struct mosquitto *config, const struct option_row *row, struct given given)
{
    return keep(config, row, current(config), given);
}

static bool of_default(struct mosquitto *config, const struct option_row *row, struct given given)
{
    return keep(config, row, config->listeners.items, given);
}

static bool of_security(struct mosquitto *config, const struct option_row *row, struct given given)
{
    return keep(config, row,
                config->per_listener_settings.number ? &current(config)->security : &config->security, given);
}

static bool take_per_listener(struct mosquitto *config, const struct option_row *row, struct given given)
{
    (void)row;
    const struct security *shared = &config->security;
    if (given.number != config->per_listener_settings.number &&
        (!given.number || shared->allow_anonymous.at || shared->password_file.at || shared->acl_file.at))
        return plan_fail(config->plan, given.at, "%s must be given once, ahead of the security settings",
                         given.name);
    config->per_listener_settings = given;
    return true;
}

static bool read_number(struct plan *plan, struct given *given)
{
    struct value number;
    if (!decode_number(bytes_of(given->text), &number) || number.type != VALUE_INT)
        return plan_fail(plan, given->at, "%s: expected a whole number", given->name);
    given->number = number.integer;
    return true;
}

static bool take_listener(struct mosquitto *config, const struct option_row *row, struct given given)
{
    (void)row;
    struct listener listener = {.port = given};
    listener.port.text = take_word(&config->plan->arena, &given.text);
    if (*given.text && *given.text != '#') {
        listener.host = given;
        listener.host.text = take_word(&config->plan->arena, &given.text);
    }
    if (!read_number(config->plan, &listener.port))
        return false;
    VECTOR_ADD(&config->listeners, listener);
    return true;
}

static bool skip(struct mosquitto *config, const struct option_row *row, struct given given)
{
    plan_skip(config->plan, given.at, given.name, row->detail);
    return true;
}

static bool guard_listener(struct mosquitto *config, const struct option_row *row, struct given given)
{
    current(config)->guarded = true;
    return skip(config, row, given);
}

static bool guard_all(struct mosquitto *config, const struct option_row *row, struct given given)
{
    config->guarded = true;
    return skip(config, row, given);
}

static bool take_plugin(struct mosquitto *config, const struct option_row *row, struct given given)
{
    return (config->per_listener_settings.number ? guard_listener : guard_all)(config, row, given);
}

static bool carry(struct plan *plan, const char *key, struct given given, struct value value)
{
    if (plan_check(plan, "Weir refuses it", key, value))
        plan_set(plan, key, value);
    else
        plan_skip(plan, given.at, given.name, plan->err.message);
    return true;
}

static bool take_count(struct mosquitto *config, const struct option_row *row, struct given given)
{
    return carry(config->plan, row->detail, given, value_int(given.number));
}

static bool take_seconds(struct mosquitto *config, const struct option_row *row, struct given given)
{
    struct plan *plan = config->plan;
    return carry(plan, row->detail, given,
                 value_text(arena_printf(&plan->arena, "%" PRId64 "s", given.number)));
}

static bool take_period(struct mosquitto *config, const struct option_row *row, struct given given)
{
    static const char units[] = "hdwmy";
    static const int64_t hours[] = {1, 24, 7 * 24, 30 * 24, 365 * 24};
    char *end;
    int64_t count = strtoll(given.text, &end, 10);
    const char *unit = strlen(end) == 1 ? strchr(units, *end) : NULL;
    if (!unit || count <= 0 || count > INT32_MAX)
        return plan_fail(config->plan, given.at, "%s: expected a number and h, d, w, m or y", given.name);
    return carry(config->plan, row->detail, given, value_int(count * hours[unit - units] * 3600));
}

static int is_conf(const struct dirent *file)
{
    const char *extension = strrchr(file->d_name, '.');
    return extension && extension != file->d_name && strcmp(extension, ".conf") == 0;
}

/* Mosquitto's order is A, a, B, b. */
static int compare_names(const struct dirent **a, const struct dirent **b)
{
    const unsigned char *first = (const unsigned char *)(*a)->d_name,
                        *second = (const unsigned char *)(*b)->d_name;
    while (*first && *first == *second)
        first++, second++;
    return toupper(*first) - toupper(*second) ?: *first - *second;
}

static bool take_directory(struct mosquitto *config, const struct option_row *row, struct given given)
{
    struct plan *plan = config->plan;
    if (config->in_include)
        return skip(config, row, given);
    struct dirent **files;
    int count = scandir(given.text, &files, is_conf, compare_names);
    if (count < 0)
        return plan_fail(plan, given.at, "cannot read %s: %m", given.text);
    bool good = config->in_include = true;
    for (int i = 0; i < count; i++) {
        const char *path = arena_printf(&plan->arena, "%s/%s", given.text, files[i]->d_name);
        const struct line *lines;
        good = good && lines_read(&plan->arena, path, &lines, &plan->err) && read_lines(config, lines);
        free(files[i]);
    }
    free(files);
    config->in_include = false;
    return good;
}

static bool take_connection(struct mosquitto *config, const struct option_row *row, struct given given)
{
    (void)row;
    VECTOR_ADD(&config->bridges, (struct bridge){given});
    return true;
}

/* NULL, with the plan's error, ahead of any bridge. */
static struct bridge *bridge_for(struct mosquitto *config, struct given given)
{
    if (config->bridges.count)
        return &config->bridges.items[config->bridges.count - 1];
    (void)plan_fail(config->plan, given.at, "%s belongs in an ACL file, or after \"connection\"", given.name);
    return NULL;
}

static bool of_bridge(struct mosquitto *config, const struct option_row *row, struct given given)
{
    struct bridge *bridge = bridge_for(config, given);
    return bridge && keep(config, row, bridge, given);
}

static bool take_topic(struct mosquitto *config, const struct option_row *row, struct given given)
{
    (void)row;
    struct bridge *bridge = bridge_for(config, given);
    if (bridge)
        VECTOR_ADD(&bridge->topics, given);
    return bridge;
}

static bool skip_of_bridge(struct mosquitto *config, const struct option_row *row, struct given given)
{
    return bridge_for(config, given) && skip(config, row, given);
}

static bool guard_bridge(struct mosquitto *config, const struct option_row *row, struct given given)
{
    struct bridge *bridge = bridge_for(config, given);
    if (bridge)
        bridge->guarded = true;
    return bridge && skip(config, row, given);
}

#define LISTENER(member, ...)                                                          \
    {                                                                                  \
#member, of_listener, __VA_ARGS__, .offset = offsetof(struct listener, member) \
    }
#define SECURITY(member, syntax)                                                  \
    {                                                                             \
#member, of_security, syntax, .offset = offsetof(struct security, member) \
    }
#define BRIDGE(names, member, ...)                                               \
    {                                                                            \
        names, of_bridge, __VA_ARGS__, .offset = offsetof(struct bridge, member) \
    }
#define NO_GUARD "Weir has no such restriction"
#define NO_LIMIT "Weir has no such limit"
#define NO_SETTING "Weir has no such setting"

static const struct option_row options[] = {
    {"listener", take_listener},
    {"port", of_default, NUMBER, .offset = offsetof(struct listener, port)},
    {"bind_address", of_default, WORD, .offset = offsetof(struct listener, host)},
    LISTENER(protocol, WORD, "mqtt websockets"),
    LISTENER(socket_domain, WORD, "ipv4 ipv6"),
    LISTENER(max_connections, NUMBER),
    LISTENER(certfile, PATH),
    LISTENER(keyfile, PATH),
    LISTENER(cafile, PATH),
    LISTENER(require_certificate, BOOLEAN),
    LISTENER(use_identity_as_username, BOOLEAN),
    SECURITY(allow_anonymous, BOOLEAN),
    SECURITY(password_file, PATH),
    SECURITY(acl_file, PATH),
    {"per_listener_settings", take_per_listener, BOOLEAN},
    {"include_dir", take_directory, PATH, "Mosquitto too follows it only in the main file"},

    {"max_inflight_messages", take_count, NUMBER, "session.max_inflight_messages", "0"},
    {"max_queued_messages", take_count, NUMBER, "session.max_offline_queue"},
    {"max_keepalive", take_count, NUMBER, "session.max_keep_alive_secs"},
    {"persistent_client_expiration", take_period, WORD, "session.max_session_expiry_secs"},
    {"sys_interval", take_seconds, NUMBER, "sys.interval"},

    {"bind_interface mount_point crlfile psk_hint ciphers ciphers_tls1.3 tls_engine tls_engine_",
     guard_listener, TEXT, NO_GUARD},
    {"use_subject_as_username use_username_as_clientid", guard_listener, BOOLEAN, NO_GUARD, "false"},
    {"tls_version", guard_listener, WORD, "Weir takes TLS 1.2 and 1.3", "tlsv1.2 tlsv1.1 tlsv1"},
    {"tls_keyform", guard_listener, WORD, "Weir reads keys in PEM", "pem"},
    {"plugin auth_plugin", take_plugin, TEXT, "Weir runs no plugins"},
    {"global_plugin", guard_all, TEXT, "Weir runs no plugins"},
    {"clientid_prefixes", guard_all, TEXT, NO_GUARD},

    {"persistence", skip, BOOLEAN, "Weir always keeps sessions and retained messages on disk", "true"},
    {"persistence_ autosave_", skip, TEXT,
     "Weir stores each change in node.data_dir, and does not read mosquitto.db"},
    {"log_ connection_messages websockets_log_level", skip, TEXT,
     "Weir logs to standard error, by logging.level"},
    {"user pid_file", skip, TEXT, "that is for the service manager"},
    {"max_inflight_bytes max_queued_bytes max_packet_size message_size_limit memory_limit", skip, NUMBER,
     NO_LIMIT, "0"},
    {"max_qos maximum_qos", skip, NUMBER, NO_LIMIT, "2"},
    {"max_topic_alias websockets_headers_size", skip, NUMBER, NO_LIMIT},
    {"retain_available allow_zero_length_clientid", skip, BOOLEAN, NO_LIMIT, "true"},
    {"queue_qos0_messages upgrade_outgoing_qos", skip, BOOLEAN, NO_SETTING, "false"},
    {"capath", skip, TEXT, "Weir takes its authorities from one file"},
    {"allow_duplicate_messages auto_id_prefix check_retain_source set_tcp_nodelay http_dir dhparamfile "
     "psk_file auth_opt_ plugin_opt_ auth_plugin_deny_special_chars retry_interval store_clean_interval",
     skip, TEXT, NO_SETTING},
    {"connection", take_connection},
    {"topic", take_topic},
    BRIDGE("address addresses", address, TEXT),
    BRIDGE("remote_clientid clientid", clientid, TEXT),
    BRIDGE("remote_username username", username, TEXT),
    BRIDGE("remote_password password", password, TEXT),
    BRIDGE("bridge_protocol_version", version, WORD, "mqttv31 mqttv311 mqttv50"),
    BRIDGE("cleansession", cleansession, BOOLEAN),
    BRIDGE("keepalive_interval", keepalive, NUMBER),
    BRIDGE("try_private", try_private, BOOLEAN),
    BRIDGE("bridge_outgoing_retain", outgoing_retain, BOOLEAN),
    BRIDGE("bridge_cafile", cafile, PATH),
    BRIDGE("bridge_capath", capath, PATH),
    BRIDGE("bridge_certfile", certfile, PATH),
    BRIDGE("bridge_keyfile", keyfile, PATH),
    {"bridge_identity bridge_psk bridge_alpn bridge_bind_address bridge_ciphers bridge_ciphers_tls1.3",
     guard_bridge, TEXT, NO_SETTING},
    {"bridge_require_ocsp", guard_bridge, BOOLEAN, NO_GUARD, "false"},
    {"bridge_tls_version", guard_bridge, WORD, "Weir takes TLS 1.2 and 1.3", "tlsv1.2 tlsv1.1 tlsv1"},
    {"bridge_insecure", skip_of_bridge, BOOLEAN,
     "Weir checks the name too; ssl.server_name_indication says which to expect", "false"},
    {"local_cleansession", skip_of_bridge, BOOLEAN, "Weir keeps what waits for the other broker", "false"},
    {"local_", skip_of_bridge, TEXT, "a bridge is no client of Weir's, and access rules do not apply to it"},
    {"notifications notifications_local_only", skip_of_bridge, BOOLEAN, "the connector has a status",
     "false"},
    {"start_type", skip_of_bridge, WORD, "Weir keeps dialling", "automatic"},
    {"bridge_ remote_ idle_timeout notification_topic restart_timeout round_robin threshold", skip_of_bridge,
     TEXT, NO_SETTING},
    {0},
};

static const struct option_row *find_option(const char *name)
{
    const struct option_row *row = options;
    while (row->names && !is_among(row->names, name))
        row++;
    return row->names ? row : NULL;
}

/* Like Mosquitto, this takes a path as relative to the working directory. */
static bool read_path(struct plan *plan, struct given *given)
{
    if (has_trailing_comment(given->text))
        return plan_fail(plan, given->at, "the comment would be part of the path; give it a line of its own");
    char directory[PATH_MAX];
    if (*given->text != '/' && getcwd(directory, sizeof(directory)))
        given->text = arena_printf(&plan->arena, "%s/%s", directory, given->text);
    return true;
}

static bool read_value(struct plan *plan, enum syntax syntax, struct given *given)
{
    if (syntax == TEXT || syntax == PATH)
        return syntax == TEXT || read_path(plan, given);
    const char *rest = given->text;
    given->text = take_word(&plan->arena, &rest);
    given->number = is_among("true 1", given->text);
    if (*rest && *rest != '#')
        return plan_fail(plan, given->at, "%s takes one value", given->name);
    if (syntax == BOOLEAN && !given->number && !is_among("false 0", given->text))
        return plan_fail(plan, given->at, "%s: expected true or false", given->name);
    if (syntax == BOOLEAN)
        given->text = given->number ? "true" : "false";
    return syntax != NUMBER || read_number(plan, given);
}

static bool read_lines(struct mosquitto *config, const struct line *lines)
{
    struct plan *plan = config->plan;
    for (const struct line *line = lines; line; line = line->next) {
        struct given given = {line->at, .text = line->text};
        given.name = take_word(&plan->arena, &given.text);
        const struct option_row *row = find_option(given.name);
        if (!row)
            return plan_fail(plan, given.at,
                             "\"%.*s\" is not an option of Mosquitto 2.0; correct or remove it",
                             (int)strcspn(given.name, ":="), given.name);
        if (!*given.text)
            return plan_fail(plan, given.at, "%s has no value", given.name);
        if (!read_value(plan, row->syntax, &given))
            return false;
        if (!(row->usual && is_among(row->usual, given.text)) && !row->take(config, row, given))
            return false;
    }
    return true;
}

static void mosquitto_release(struct mosquitto *config)
{
    VECTOR_EACH(bridge, &config->bridges)
        free(bridge->topics.items);
    free(config->bridges.items);
    free(config->listeners.items);
}

static bool read_mosquitto(struct plan *plan, const struct input *input)
{
    SCOPED(mosquitto) config = {plan};
    VECTOR_ADD(&config.listeners, (struct listener){0});
    if (!read_lines(&config, input->lines) || !mosquitto_plan_bridges(&config))
        return false;
    struct security security = mosquitto_plan_listeners(&config);
    return mosquitto_plan_access(plan, &security);
}

static bool is_mosquitto(const struct line *first)
{
    SCOPED(arena) arena = {0};
    const char *text = first->text;
    return find_option(take_word(&arena, &text));
}

const struct format mosquitto_format = {"mosquitto", is_mosquitto, read_mosquitto};
