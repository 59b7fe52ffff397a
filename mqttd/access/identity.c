#include "mqttd/access/identity.h"

#include "common/clock.h"
#include "common/packed.h"
#include "mqttd/client/client.h"
#include "mqttd/config.h"

static void expire(struct deadline *deadline)
{
    struct client *client = CONTAINER_OF(deadline, identity, deadline)->session->client;
    if (client)
        client_end(client, MQTT_NOT_AUTHORIZED);
}

static struct schedule expiries = {.due = expire};

/* {"pub": [...], "sub": [...], "all": [...]} is a short way to write rules that allow. */
static struct value in_long_form(struct arena *arena, struct value rules)
{
    static const char *const keys[] = {
        [OPERATION_PUBLISH] = "pub", [OPERATION_SUBSCRIBE] = "sub", [OPERATION_ALL] = "all"};
    if (rules.type != VALUE_OBJECT)
        return rules;
    struct builder all = builder_array(arena);
    for (enum operation action = 0; action < ARRAY_LEN(keys); action++)
        EACH_ITEM(topic, value_get(rules, keys[action]))
            builder_add(&all, OBJECT(arena, {"permission", value_text("allow")},
                                     {"action", value_text(operation_names[action])}, {"topic", *topic}));
    return all.value;
}

struct identity *identity_new(struct tenant *tenant, const struct grant *grant, struct error *err)
{
    AUTO(identity) identity = NEW(identity);
    *identity =
        (struct identity){.proof = grant->proof, .superuser = grant->superuser, .expires = grant->expires};
    if (value_is_set(grant->rules)) {
        struct own_rules *own = identity->own = NEW(own_rules);
        own->written = in_long_form(&own->arena, value_copy(&own->arena, grant->rules));
        if (!access_rules_load(&own->arena, own->written, &own->rules, err))
            return NULL;
    }
    if (grant->name.data) {
        identity->account = account_get(tenant, grant->name);
        list_append(&identity->account->identities, &identity->node);
    }
    return TAKE(identity);
}

void identity_free(struct identity *identity)
{
    if (!identity)
        return;
    schedule_cancel(&expiries, &identity->deadline);
    if (identity->account) {
        list_remove(&identity->account->identities, &identity->node);
        account_free_if_unused(identity->account);
    }
    if (identity->own)
        arena_release(&identity->own->arena);
    free(identity->own);
    free(identity);
}

void identity_attach(struct identity *identity, struct session *session)
{
    identity_free(session->identity);
    session->identity = identity;
    if (!identity)
        return;
    identity->session = session;
    if (identity->expires)
        schedule_set(&expiries, &identity->deadline, clock_steady() + identity->expires - clock_wall());
}

struct bytes identity_name(const struct identity *identity)
{
    return identity && identity->account ? identity->account->name : (struct bytes){0};
}

bool identity_is_superuser(const struct identity *identity)
{
    if (!identity)
        return false;
    const struct account *account = identity->account;
    struct texts listed = config->auth.superusers;
    for (size_t i = 0; account && !account->tenant->name.len && i < listed.count; i++)
        if (bytes_is(account->name, listed.items[i]))
            return true;
    return identity->superuser || (account && account->superuser);
}

struct bytes identity_pack(const struct identity *identity)
{
    static struct buffer packed;
    SCOPED(arena) arena = {0};
    buffer_clear(&packed);
    if (identity)
        value_pack(&packed,
                   OBJECT(&arena, {"proof", value_int(identity->proof)},
                          {"name", identity->account ? value_string(identity->account->name) : UNDEFINED},
                          {"superuser", value_bool(identity->superuser)},
                          {"rules", identity->own ? identity->own->written : UNDEFINED}));
    return buffer_bytes(&packed);
}

void identity_restore(struct session *session, struct bytes packed)
{
    if (!packed.len)
        return;
    SCOPED(arena) arena = {0};
    struct value saved;
    struct error err;
    struct identity *identity = NULL;
    if (value_unpack(&arena, packed, &saved)) {
        struct grant grant = {(enum proof)value_get(saved, "proof").integer,
                              value_bytes(value_get(saved, "name")),
                              value_is_true(value_get(saved, "superuser")), value_get(saved, "rules")};
        identity = identity_new(session->tenant, &grant, &err);
    }
    /* One that cannot be read must not pass for anonymous: it goes to a name that no client can give. */
    if (!identity)
        identity = identity_new(session->tenant, &(struct grant){PROOF_PASSWORD, BYTES("\0")}, &err);
    identity_attach(identity, session);
}

bool read_moment(struct value seconds, int64_t *ms)
{
    double given = seconds.type == VALUE_FLOAT  ? seconds.real
                   : seconds.type == VALUE_UINT ? (double)seconds.large
                                                : (double)seconds.integer;
    *ms = value_is_number(seconds) ? (int64_t)MAX(MIN(given * 1000, 1e15), 1) : 0;
    return value_is_number(seconds) || !value_is_set(seconds);
}
