#include "mqttd/access/quota.h"

#include "mqttd/client/stall.h"
#include "mqttd/config.h"

enum { RETRY_MS = 20, NS_PER_MS = 1000000, NS_PER_S = 1000000000 };

static struct account *account_of(const struct identity *identity)
{
    return identity ? identity->account : NULL;
}

void quota_count_connection(const struct session *session, int change)
{
    session->tenant->connections += (uint32_t)change;
    if (account_of(session->identity))
        account_of(session->identity)->connections += (uint32_t)change;
}

static bool has_room(int64_t used, int64_t most)
{
    return !most || used < most;
}

bool quota_admits_client(const struct tenant *tenant, const struct identity *identity,
                         const struct session *old)
{
    const struct quotas_settings *quotas = &config->quotas;
    const struct account *account = account_of(identity);
    bool displaces = old && old->client;
    if (account && !(displaces && account_of(old->identity) == account) &&
        !has_room(account->connections, account->quotas.max_connections))
        return false;
    int64_t most_sessions = tenant->max_sessions ? tenant->max_sessions : quotas->max_sessions_per_tenant;
    return (displaces || has_room(tenant->connections, quotas->max_connections_per_tenant)) &&
           (old || has_room(tenant->sessions.count, most_sessions));
}

static void retry(struct timer *timer)
{
    (void)timer;
    stalls_retry();
}

/* Each message costs its share of a second, and a user may run into debt by a burst. */
bool quota_admits_publish(const struct identity *identity)
{
    static struct timer timer = {.run = retry};
    struct account *account = identity->account;
    if (!account || !account->quotas.max_publish_rate)
        return true;
    struct user_quotas quotas = account->quotas;
    int64_t now = (int64_t)uv_hrtime(), cost = NS_PER_S / quotas.max_publish_rate;
    int64_t burst = quotas.max_publish_burst ? quotas.max_publish_burst : quotas.max_publish_rate;
    /* With less than the wait between retries, a small burst would lower the rate. */
    int64_t credit = MAX((burst - 1) * cost, (int64_t)NS_PER_MS * RETRY_MS * 2);
    if (account->paid_until - now > credit) {
        if (!timer_is_running(&timer))
            timer_start(&timer, RETRY_MS);
        return false;
    }
    account->paid_until = MAX(account->paid_until, now) + cost;
    return true;
}

bool quota_admits_retained(const struct tenant *tenant, const struct message *message)
{
    return has_room(tenant->retained_count, config->quotas.max_retained_per_tenant) ||
           !message->payload.len || trie_get(&tenant->retained, message->topic);
}
