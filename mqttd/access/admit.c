#include "mqttd/access/admit.h"

#include "common/clock.h"
#include "common/topic.h"
#include "mqttd/access/directory.h"
#include "mqttd/access/eviction.h"
#include "mqttd/access/hasher.h"
#include "mqttd/access/placement.h"
#include "mqttd/access/quota.h"
#include "mqttd/access/rulebook.h"
#include "mqttd/access/service.h"
#include "mqttd/access/token.h"
#include "mqttd/config.h"
#include "mqttd/net/identity.h"

enum { WAIT_MS = 3000 };

static void give_up_waiting(struct timer *timer);

static struct list waiting;
static struct timer patience = {.run = give_up_waiting};

static void wait_for(struct admission *admission, const char *what)
{
    log_debug("a client waits for %s", what);
    list_append(&waiting, &admission->node);
    if (!timer_is_running(&patience))
        timer_start(&patience, WAIT_MS);
}

static void give_up_waiting(struct timer *timer)
{
    (void)timer;
    if (!directory_is_whole())
        log_limited(LEVEL_WARN, "nobody can connect until apid has sent the users and access rules");
    LIST_EACH(admission, &waiting, admission, node)
        admission_finish(admission, MQTT_SERVER_UNAVAILABLE);
    waiting = (struct list){0};
}

void admit_waiting(void)
{
    struct list ready = waiting;
    waiting = (struct list){0};
    timer_stop(&patience);
    LIST_EACH(admission, &ready, admission, node)
        admit(admission);
}

static bool may_leave_will(const struct mqtt_connect *connect, const struct tenant *tenant,
                           const struct identity *identity)
{
    const struct mqtt_publish *will = &connect->will;
    struct question question = {tenant,      identity,  connect->client_id, MAY_PUBLISH,
                                will->topic, will->qos, will->retain};
    return !will->topic.data || (!topic_is_reserved(will->topic) && rulebook_allows(&question));
}

static bool belongs_to_another(const struct session *session, const struct identity *identity)
{
    return config->auth.enabled && session && session->identity &&
           (!identity || identity->account != session->identity->account);
}

/* Takes over the identity, which is NULL for an anonymous client. */
static void let_in(struct admission *admission, struct tenant *tenant, struct identity *given)
{
    AUTO(identity) identity = given;
    const struct mqtt_connect *connect = &admission->connect;
    struct session *old = session_find(tenant, connect->client_id);
    if (!may_leave_will(connect, tenant, identity) || belongs_to_another(old, identity)) {
        admission_finish(admission, MQTT_NOT_AUTHORIZED);
    } else if (!quota_admits_client(tenant, identity, old)) {
        admission_finish(admission,
                         connect->version == MQTT_V5 ? MQTT_QUOTA_EXCEEDED : MQTT_SERVER_UNAVAILABLE);
    } else {
        /* A stranger cannot keep a user from its client id, nor leave it subscriptions. */
        if (old && identity && !old->identity)
            evict_session(old, MQTT_TAKEN_OVER);
        admission->tenant = tenant;
        admission->identity = TAKE(identity);
        admission_finish(admission, MQTT_OK);
    }
}

static void honour(struct admission *admission, struct placement placement, const struct grant *grant)
{
    struct error err;
    bool may_be_foreign =
        placement.by_client_id || placement.missed || (placement.tenant->name.len && !grant->name.data);
    if ((grant->proof != PROOF_PASSWORD && may_be_foreign) ||
        (grant->expires && grant->expires <= clock_wall())) {
        admission_finish(admission, MQTT_NOT_AUTHORIZED);
        return;
    }
    struct identity *identity = identity_new(placement.tenant, grant, &err);
    if (!identity) {
        log_limited(LEVEL_WARN, "the access rules that came with client \"%.*s\" are not valid: %s",
                    SHOW(admission->connect.client_id), err.message);
        admission_finish(admission, MQTT_NOT_AUTHORIZED);
        return;
    }
    admission->connect.username = grant->name;
    let_in(admission, placement.tenant, identity);
}

/* For a name that no stored user has. Whatever fails here takes as long as a user's wrong password. */
static void ask_elsewhere(struct admission *admission, struct placement placement)
{
    SCOPED(arena) arena = {0};
    struct grant grant;
    enum finding finding = token_examine(admission, placement.tenant, &arena, &grant);
    if (finding == UNDECIDED) {
        wait_for(admission, "the keys of tokens");
        return;
    }
    if (finding == UNPROVEN)
        finding = service_examine(admission, placement.tenant, &arena, &grant);
    if (finding == PROVEN)
        honour(admission, placement, &grant);
    else if (finding == UNPROVEN)
        hasher_check(admission);
}

/* Where nothing could prove a username, it is only a label. */
static bool is_anonymous(const struct mqtt_connect *connect, struct placement placement)
{
    if (token_is_configured() || service_is_configured())
        return !connect->username.len && !connect->password.len;
    if (!connect->username.len)
        return true;
    return config->auth.allow_anonymous ? !placement.tenant->users && !placement.missed
                                        : !connect->password.data;
}

/* Puts the certificate's name in the place of the username, if it counts. */
static bool take_certificate_name(struct admission *admission)
{
    const char *name = config->auth.use_certificate_name
                           ? connection_certificate_name(&admission->client->connection)
                           : NULL;
    if (!name || !*name)
        return false;
    admission->connect.username = bytes_of(name);
    return true;
}

static void judge(struct admission *admission)
{
    const struct mqtt_connect *connect = &admission->connect;
    bool certified = take_certificate_name(admission);
    struct placement placement = placement_of(admission);
    const struct account *account = account_find(placement.tenant, connect->username);
    bool anonymous = !certified && is_anonymous(connect, placement);
    admission->tenant = placement.tenant;

    if (anonymous && !config->auth.allow_anonymous)
        admission_finish(admission, MQTT_NOT_AUTHORIZED);
    else if (!directory_is_whole())
        wait_for(admission, "the users and access rules");
    else if (anonymous)
        let_in(admission, placement.tenant, NULL);
    else if (certified || account_recognises(account, connect->password))
        honour(admission, placement,
               &(struct grant){certified ? PROOF_CERTIFICATE : PROOF_PASSWORD, connect->username});
    else if (account && account->hash)
        hasher_check(admission);
    else
        ask_elsewhere(admission, placement);
}

void admit(struct admission *admission)
{
    if (!admission->client)
        admission_finish(admission, MQTT_SERVER_BUSY);
    else if (config->auth.enabled)
        judge(admission);
    else
        let_in(admission, tenant_get(BYTES("")), NULL);
}
