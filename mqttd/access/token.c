#include "mqttd/access/token.h"

#include "common/clock.h"
#include "common/encode.h"
#include "common/json.h"
#include "mqttd/access/admit.h"
#include "mqttd/access/facts.h"
#include "mqttd/access/keys.h"
#include "mqttd/access/web.h"
#include "mqttd/config.h"

enum { LEAST_SECRET_LEN = 16, FETCH_MS = 5000, PAUSE_MS = 2000 };

static void fetch_keys(struct timer *timer);

static const struct template **expected_claims;
static bool proves_username;

static struct {
    struct web_request request;
    bool running;
    int64_t ended; /* by the steady clock */
    struct timer next;
} fetch = {.next.run = fetch_keys};

bool token_is_configured(void)
{
    const struct auth_jwt_settings *settings = &config->auth.jwt;
    return settings->secret || settings->public_key_file || settings->jwks_url;
}

static void on_fetched(struct web_request *request)
{
    SCOPED(arena) arena = {0};
    struct value set;
    struct error err;
    bool taken = request->status == 200 ? json_parse(&arena, buffer_bytes(&request->answer), &set, &err) &&
                                              keys_take_set(set, &err)
                 : request->status ? error_set(&err, ERR_UNAVAILABLE, "status %ld", request->status)
                                   : error_set(&err, ERR_UNAVAILABLE, "%s", request->failure);
    if (!taken)
        log_limited(LEVEL_WARN, "cannot fetch auth.jwt.jwks_url: %s", err.message);
    buffer_release(&request->answer);
    fetch.running = false;
    fetch.ended = clock_steady();
    timer_start(&fetch.next, taken ? config->auth.jwt.jwks_refresh.ms : FETCH_MS);
    admit_waiting();
}

static void fetch_keys(struct timer *timer)
{
    const struct auth_jwt_settings *settings = &config->auth.jwt;
    timer_stop(timer);
    fetch.running = true;
    fetch.request = (struct web_request){on_fetched, settings->jwks_url, .ca_file = settings->ca_file,
                                         .deadline = clock_steady() + FETCH_MS};
    web_send(&fetch.request);
}

static bool load_secret(struct arena *arena, struct bytes secret, struct error *err)
{
    if (secret_is_reference(secret) && !secret_resolve(&config->secrets, secret, arena, &secret, err))
        return false;
    keys_add_secret(secret);
    return secret.len >= LEAST_SECRET_LEN ||
           error_set(err, ERR_INVALID, "must be at least %d bytes long", LEAST_SECRET_LEN);
}

bool token_start(struct error *err)
{
    static struct arena arena;
    const struct auth_jwt_settings *settings = &config->auth.jwt;
    if (!token_is_configured())
        return true;
    expected_claims = arena_alloc(&arena, settings->claims.count * sizeof(const struct template *));
    for (size_t i = 0; i < settings->claims.count; i++) {
        struct text_pair claim = settings->claims.items[i];
        expected_claims[i] = facts_compile(&arena, claim.text, PLACE_TEXT, ALL_FACTS, err);
        if (!expected_claims[i])
            return error_prefix(err, "auth.jwt.claims.%s", claim.name);
        proves_username |= strcmp(claim.text, "${username}") == 0;
    }
    if (settings->secret && !load_secret(&arena, bytes_of(settings->secret), err))
        return error_prefix(err, "auth.jwt.secret");
    if (settings->public_key_file && !keys_add_file(settings->public_key_file, err))
        return error_prefix(err, "auth.jwt.public_key_file");
    if (settings->jwks_url && !web_start(err))
        return false;
    if (settings->jwks_url)
        fetch_keys(&fetch.next);
    return true;
}

static bool read_object(struct arena *arena, struct bytes encoded, struct value *object)
{
    SCOPED(buffer) text = {0};
    struct error ignored;
    return encoded.len && decode_base64(&text, encoded) &&
           json_parse(arena, buffer_bytes(&text), object, &ignored) && object->type == VALUE_OBJECT;
}

/* The issuer may have made a new key since the last fetch. */
static bool may_be_fetched(struct value header)
{
    if (!config->auth.jwt.jwks_url || keys_know_id(value_bytes(value_get(header, "kid"))))
        return false;
    if (!fetch.running && clock_steady() - fetch.ended >= PAUSE_MS)
        fetch_keys(&fetch.next);
    return fetch.running;
}

/* A claim that is a list, as `aud` may be, must hold the text. */
static bool says(struct value claim, struct bytes text)
{
    EACH_ITEM(item, claim)
        if (item->type == VALUE_STRING && bytes_equal(value_bytes(*item), text))
            return true;
    return claim.type == VALUE_STRING && bytes_equal(value_bytes(claim), text);
}

/* Names the claim that is not as it must be, or gives NULL. */
static const char *claim_at_fault(struct value claims, const struct scope *scope, int64_t *expires)
{
    struct text_map wanted = config->auth.jwt.claims;
    int64_t starts, now = clock_wall();
    if (!read_moment(value_get(claims, "exp"), expires) || (*expires && *expires <= now))
        return "exp";
    if (!read_moment(value_get(claims, "nbf"), &starts) || starts > now)
        return "nbf";
    for (size_t i = 0; i < wanted.count; i++) {
        struct bytes text = facts_render(expected_claims[i], scope);
        if (!text.len || !says(value_get(claims, wanted.items[i].name), text))
            return wanted.items[i].name;
    }
    return NULL;
}

enum finding token_examine(const struct admission *admission, const struct tenant *tenant,
                           struct arena *arena, struct grant *grant)
{
    const struct mqtt_connect *connect = &admission->connect;
    struct bytes rest = connect->password;
    struct bytes encoded_header = bytes_cut(&rest, '.'), encoded_claims = bytes_cut(&rest, '.');
    struct value header, claims;
    SCOPED(buffer) signature = {0};
    if (!token_is_configured() || !rest.len || !read_object(arena, encoded_header, &header) ||
        value_is_set(value_get(header, "crit")) || !decode_base64(&signature, rest))
        return UNPROVEN;
    struct bytes text = bytes_head(connect->password, encoded_header.len + 1 + encoded_claims.len);
    if (!keys_verify(header, text, buffer_bytes(&signature)))
        return may_be_fetched(header) ? UNDECIDED : UNPROVEN;
    if (!read_object(arena, encoded_claims, &claims))
        return UNPROVEN;

    *grant = (struct grant){PROOF_TOKEN, proves_username ? connect->username : (struct bytes){0},
                            .rules = value_get(claims, config->auth.jwt.acl_claim)};
    struct scope scope = facts_of(arena, admission, tenant);
    const char *fault = claim_at_fault(claims, &scope, &grant->expires);
    if (fault)
        log_limited(LEVEL_INFO, "the token of client \"%.*s\" fails on its claim \"%s\"",
                    SHOW(connect->client_id), fault);
    return fault ? UNPROVEN : PROVEN;
}
