#include "mqttd/figures.h"

#include <inttypes.h>

#include "common/alarm.h"
#include "common/clock.h"
#include "common/disk.h"
#include "common/topic.h"
#include "mqttd/access/access.h"
#include "mqttd/client/client.h"
#include "mqttd/config.h"
#include "mqttd/feed/feed.h"
#include "mqttd/feed/outlet.h"
#include "mqttd/journal.h"
#include "mqttd/routing/router.h"
#include "mqttd/session/queue.h"

#define ROOT "$SYS/broker/"

struct figures figures;

static int64_t started_at;
static size_t subscribers;

static uint64_t count_sessions(void)
{
    uint64_t sessions = 0;
    MAP_EACH(tenant, tenant_all(), tenant, name)
        sessions += tenant->sessions.count;
    return sessions;
}

struct value figures_describe(struct arena *arena)
{
    int64_t used = store_used_bytes(journal_store());
    struct lag lag = outlet_lag();
    return OBJECT(
        arena, {"uptime", value_int((clock_steady() - started_at) / 1000)},
        {"connections", value_uint(clients_connected())}, {"sessions", value_uint(count_sessions())},
        {"subscriptions", value_uint(figures.subscriptions)}, {"retained", value_uint(figures.retained)},
        {"messages_received", value_uint(figures.publishes_received)},
        {"messages_sent", value_uint(figures.publishes_sent)},
        {"messages_dropped", value_uint(figures.publishes_dropped)},
        {"bytes_received", value_uint(figures.bytes_received)},
        {"bytes_sent", value_uint(figures.bytes_sent)}, {"feed_backlog", value_uint(lag.messages)},
        {"feed_backlog_age", value_float((double)lag.ms / 1e3)}, {"feed_dropped", value_uint(feed_dropped())},
        {"commit_latency", histogram_describe(store_commit_latency(journal_store()), arena)},
        {"disk_used", value_int(used)},
        {"disk_allowed", value_int(disk_allowance(config, SHARE_MQTTD, used))},
        {"alarms", alarm_list_active(arena)});
}

static struct value read_figures(struct arena *arena)
{
    uint64_t sessions = count_sessions(), connected = clients_connected();
    const char *uptime = arena_printf(arena, "%" PRId64 " seconds", (clock_steady() - started_at) / 1000);
    return OBJECT(arena, {ROOT "version", value_text("weir version " WEIR_VERSION)},
                  {ROOT "uptime", value_text(uptime)}, {ROOT "clients/connected", value_uint(connected)},
                  {ROOT "clients/disconnected", value_uint(sessions - connected)},
                  {ROOT "clients/total", value_uint(sessions)},
                  {ROOT "clients/maximum", value_uint(figures.most_connected)},
                  {ROOT "subscriptions/count", value_uint(figures.subscriptions)},
                  {ROOT "retained messages/count", value_uint(figures.retained)},
                  {ROOT "bytes/received", value_uint(figures.bytes_received)},
                  {ROOT "bytes/sent", value_uint(figures.bytes_sent)},
                  {ROOT "messages/received", value_uint(figures.packets_received)},
                  {ROOT "messages/sent", value_uint(figures.packets_sent)},
                  {ROOT "publish/messages/received", value_uint(figures.publishes_received)},
                  {ROOT "publish/messages/sent", value_uint(figures.publishes_sent)},
                  {ROOT "publish/messages/dropped", value_uint(figures.publishes_dropped)},
                  {ROOT "publish/bytes/received", value_uint(figures.payload_bytes_received)},
                  {ROOT "publish/bytes/sent", value_uint(figures.payload_bytes_sent)});
}

/* It borrows *text. */
static struct parcel parcel_of(const struct member *figure, struct buffer *text)
{
    text->len = 0;
    template_show(text, figure->value);
    return (struct parcel){.message = {.time = clock_wall(),
                                       .flags = MESSAGE_UNREPORTED,
                                       .topic = figure->key,
                                       .payload = buffer_bytes(text)}};
}

static void publish_figures(struct timer *timer)
{
    SCOPED(arena) arena = {0};
    SCOPED(buffer) text = {0};
    EACH_MEMBER(figure, read_figures(&arena)) {
        struct publication publication = {.parcel = parcel_of(figure, &text),
                                          .tenant = tenant_get(BYTES("")),
                                          .skips_rules = true,
                                          .cannot_wait = true};
        router_publish(&publication);
    }
    if (subscribers)
        timer_start(timer, config->sys.interval.ms);
}

void figures_start(void)
{
    started_at = clock_steady();
}

void figures_count_subscription(struct bytes filter, int change)
{
    static struct timer timer = {.run = publish_figures};
    figures.subscriptions += (uint64_t)change;
    subscribers += bytes_start(filter, BYTES("$SYS/")) ? (size_t)change : 0;
    if (subscribers && !timer_is_running(&timer))
        timer_start(&timer, config->sys.interval.ms);
}

/* They count all tenants, so only the default one sees them. */
void figures_replay(struct session *session, struct bytes filter, const struct offer *like)
{
    if (!bytes_start(filter, BYTES("$SYS/")) || session->tenant->name.len)
        return;
    SCOPED(arena) arena = {0};
    SCOPED(buffer) text = {0};
    EACH_MEMBER(figure, read_figures(&arena)) {
        if (!topic_matches(filter, figure->key) || !access_may_receive(session, figure->key, 0, 2))
            continue;
        struct parcel parcel = parcel_of(figure, &text);
        queue_offer(session, &(struct offer){.parcel = &parcel,
                                             .identifiers = like->identifiers,
                                             .ticket = like->ticket,
                                             .retain = true});
        parcel_drop(&parcel);
    }
}
