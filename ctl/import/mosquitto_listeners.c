/* Fits Mosquitto's listeners into Weir's four, which share one set of users and rules. A listener that would
 * let in more than it did stays off. */
#include <inttypes.h>
#include <unistd.h>

#include "common/address.h"
#include "ctl/import/mosquitto.h"

static const char *const kinds[] = {"tcp", "tls", "ws", "wss"};

static bool is(struct given given, const char *text)
{
    return bytes_is(bytes_of(given.text), text);
}

static bool is_secure(const struct listener *listener)
{
    return listener->certfile.at || listener->keyfile.at;
}

static size_t kind_of(const struct listener *listener)
{
    return (is(listener->protocol, "websockets") ? 2 : 0) + is_secure(listener);
}

static bool trusts_names(const struct listener *listener)
{
    return listener->require_certificate.number && listener->use_identity_as_username.number;
}

static const struct security *security_of(const struct mosquitto *config, const struct listener *listener)
{
    return config->per_listener_settings.number ? &listener->security : &config->security;
}

static bool is_same_security(const struct security *a, const struct security *b)
{
    return a->allow_anonymous.number == b->allow_anonymous.number &&
           is(a->password_file, b->password_file.text) && is(a->acl_file, b->acl_file.text);
}

/* NULL unless Weir can bind it. */
static const char *address_of(struct arena *arena, const struct listener *listener)
{
    bool is_ipv6 = is(listener->socket_domain, "ipv6");
    const char *host = listener->host.text ?: is_ipv6 ? "::" : "0.0.0.0";
    if (is(listener->host, "localhost"))
        host = is_ipv6 ? "::1" : "127.0.0.1";
    const char *address =
        arena_printf(arena, strchr(host, ':') ? "[%s]:%" PRId64 : "%s:%" PRId64, host, listener->port.number);
    struct error ignored;
    return listener->port.number && address_check(bytes_of(address), &ignored) ? address : NULL;
}

static bool is_readable(struct given file)
{
    return file.at && access(file.text, R_OK) == 0;
}

/* Why the listener must stay off, whatever the others are; or NULL. */
static const char *obstacle_of(const struct mosquitto *config, const struct listener *listener)
{
    const char *address = address_of(&config->plan->arena, listener);
    if (config->guarded || listener->guarded)
        return "it relies on a restriction that is not carried over";
    if (!address)
        return "Weir binds only a numeric address and a port";
    if (has_prefix(address, "[::]:"))
        return "in Weir, [::] takes IPv4 clients too";
    if (!listener->max_connections.number && listener->max_connections.at)
        return "its max_connections is 0";
    if (is_secure(listener) && !(is_readable(listener->certfile) && is_readable(listener->keyfile)))
        return "its certfile or keyfile is missing or cannot be read";
    if (listener->require_certificate.number && !(is_secure(listener) && is_readable(listener->cafile)))
        return "require_certificate needs a certfile, and a cafile that can be read";
    if (listener->use_identity_as_username.number && !listener->require_certificate.number)
        return "use_identity_as_username needs require_certificate";
    return NULL;
}

static void skip_options(struct plan *plan, const struct listener *of)
{
    const struct given options[] = {
        of->protocol,
        of->socket_domain,
        of->max_connections,
        of->certfile,
        of->keyfile,
        of->cafile,
        of->require_certificate,
        of->use_identity_as_username,
        of->security.allow_anonymous,
        of->security.password_file,
        of->security.acl_file,
    };
    for (size_t i = 0; i < ARRAY_LEN(options); i++)
        if (options[i].at)
            plan_skip(plan, options[i].at, options[i].name,
                      "it comes before any listener, so it is for none");
}

/* Without any listener Mosquitto serves the local machine, by default without credentials. */
static void settle_default(struct mosquitto *config)
{
    struct listener *first = config->listeners.items;
    bool is_named = first->port.at || first->host.at;
    if (!is_named && config->listeners.count > 1) {
        skip_options(config->plan, first);
        memmove(first, first + 1, --config->listeners.count * sizeof(*first));
        return;
    }
    if (!first->port.at)
        first->port = (struct given){first->host.at ?: "the default listener", .number = 1883};
    if (is_named)
        return;
    first->host.text = "localhost";
    struct security *security = (struct security *)security_of(config, first);
    if (!security->allow_anonymous.at && !security->password_file.at)
        security->allow_anonymous.number = true;
}

/* The listener whose security all will share: one that can be on, and if possible refuses strangers. */
static const struct listener *choose_model(const struct mosquitto *config)
{
    const struct listener *model = NULL;
    int best = -1;
    VECTOR_EACH(listener, &config->listeners) {
        int merit =
            2 * !obstacle_of(config, listener) + !security_of(config, listener)->allow_anonymous.number;
        if (merit > best) {
            best = merit;
            model = listener;
        }
    }
    return model;
}

static struct value table_of(struct arena *arena, const struct listener *listener, bool enabled)
{
    bool checks = is_secure(listener) && listener->require_certificate.number;
    int64_t most = listener->max_connections.number;
    return OBJECT(arena, {"enabled", value_bool(enabled)}, {"bind", value_text(address_of(arena, listener))},
                  {"max_connections", most > 0 ? value_int(MIN(most, INT32_MAX)) : UNDEFINED},
                  {"cert_file", value_text(listener->certfile.text)},
                  {"key_file", value_text(listener->keyfile.text)},
                  {"client_certificates", value_text(checks ? "required" : NULL)},
                  {"ca_file", value_text(checks ? listener->cafile.text : NULL)});
}

struct choice {
    const struct listener *model;
    const struct listener *certifying; /* the first that is on and asks for certificates */
    const struct listener *on[ARRAY_LEN(kinds)];
};

static const char *conflict_of(const struct mosquitto *config, const struct choice *choice,
                               const struct listener *listener)
{
    struct arena *arena = &config->plan->arena;
    const struct listener *rival = choice->on[kind_of(listener)];
    if (!is_same_security(security_of(config, listener), security_of(config, choice->model)))
        return arena_printf(arena, "Weir's listeners share their users and rules, which are those of %s",
                            choice->model->port.at);
    if (rival)
        return arena_printf(arena, "Weir has one %s listener, which is that of %s", kinds[kind_of(listener)],
                            rival->port.at);
    if (listener->require_certificate.number && choice->certifying &&
        trusts_names(listener) != trusts_names(choice->certifying))
        return arena_printf(arena, "Weir's listeners share use_identity_as_username, which is that of %s",
                            choice->certifying->port.at);
    return NULL;
}

static void set_listener(struct plan *plan, size_t kind, struct value table)
{
    plan_set(plan, arena_printf(&plan->arena, "listeners.%s", kinds[kind]), table);
}

struct security mosquitto_plan_listeners(struct mosquitto *config)
{
    struct plan *plan = config->plan;
    settle_default(config);
    for (size_t kind = 0; kind < ARRAY_LEN(kinds); kind++)
        set_listener(plan, kind, kind ? UNDEFINED : OBJECT(&plan->arena, {"enabled", value_bool(false)}));
    struct choice choice = {choose_model(config)};
    VECTOR_EACH(listener, &config->listeners) {
        const char *why = obstacle_of(config, listener) ?: conflict_of(config, &choice, listener);
        size_t kind = kind_of(listener);
        if (!choice.on[kind])
            set_listener(plan, kind, table_of(&plan->arena, listener, !why));
        if (why) {
            plan_note(plan, listener->port.at, "this listener stays off: %s", why);
            continue;
        }
        choice.on[kind] = listener;
        if (listener->require_certificate.number)
            choice.certifying = listener;
        else if (listener->cafile.at)
            plan_skip(plan, listener->cafile.at, "cafile",
                      "no client shows a certificate; put any chain in the certfile");
    }
    const struct security *security = security_of(config, choice.model);
    plan_set(plan, "auth.enabled", UNDEFINED);
    plan_set(plan, "auth.allow_anonymous", value_bool(security->allow_anonymous.number));
    plan_set(plan, "auth.use_certificate_name",
             choice.certifying && trusts_names(choice.certifying) ? value_bool(true) : UNDEFINED);
    return *security;
}
