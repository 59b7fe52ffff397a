#include "mqttd/control.h"

#include "common/alarm.h"
#include "common/clock.h"
#include "common/packed.h"
#include "mqttd/access/calls.h"
#include "mqttd/access/directory.h"
#include "mqttd/admin/admin.h"
#include "mqttd/admin/calls.h"
#include "mqttd/client/stall.h"
#include "mqttd/config.h"
#include "mqttd/events/report.h"
#include "mqttd/feed/feed.h"
#include "mqttd/feed/outlet.h"
#include "mqttd/feed/republish.h"
#include "mqttd/feed/rules.h"
#include "mqttd/feed/sources.h"
#include "mqttd/feed/spool.h"
#include "mqttd/figures.h"
#include "mqttd/journal.h"

static struct link *control_link;
static struct peer *ruled;
static struct peer *backer; /* for whose backup the feed is held */

static const struct copy {
    const char *name;
    const struct catalog *(*catalog)(void);
    bool (*apply)(struct value change, struct error *err);
    uint64_t (*ticket)(void);
} copies[] = {
    {"rules", rules_catalog, rules_apply, rules_ticket},
    {"access", directory_catalog, directory_apply, directory_ticket},
};

static const struct copy *find_copy(struct value arguments, struct error *err)
{
    struct bytes name = value_bytes(value_get(arguments, "catalog"));
    for (size_t i = 0; i < ARRAY_LEN(copies); i++)
        if (bytes_is(name, copies[i].name))
            return &copies[i];
    error_set(err, ERR_NOT_FOUND, "mqttd keeps no catalog \"%.*s\"", SHOW(name));
    return NULL;
}

static void apply_catalog(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct error err;
    const struct copy *copy = find_copy(arguments, &err);
    if (copy && copy->apply(arguments, &err))
        reply_after_commit(call, copy->ticket(), UNDEFINED);
    else
        call_fail(call, &err);
}

static void snapshot_catalog(void *context, struct call *call, struct value arguments)
{
    (void)context;
    struct error err;
    const struct copy *copy = find_copy(arguments, &err);
    if (copy)
        call_reply(call, catalog_snapshot(copy->catalog(), call_arena(call)));
    else
        call_fail(call, &err);
}

static void report_status(void *context, struct call *call, struct value arguments)
{
    (void)context, (void)arguments;
    call_reply(call, OBJECT(call_arena(call), {"connections", value_uint(clients_connected())},
                            {"feed_dropped", value_uint(feed_dropped())}));
}

static void report_figures(void *context, struct call *call, struct value arguments)
{
    (void)context, (void)arguments;
    call_reply(call, figures_describe(call_arena(call)));
}

static void block_feed(void *context, struct call *call, struct value arguments)
{
    (void)context;
    rules_block(value_get(arguments, "rules"));
    stalls_retry();
    call_reply(call, UNDEFINED);
}

static void listen_for_tests(void *context, struct call *call, struct value arguments)
{
    (void)context;
    rules_listen(arguments);
    call_reply(call, UNDEFINED);
}

static void tick_feed(void *context, struct call *call, struct value arguments)
{
    (void)context, (void)arguments;
    feed_tick();
    call_reply(call, UNDEFINED);
}

/* No subscriber and no rule sees a hook's request, so it passes the router by. */
static void feed_hook(void *context, struct call *call, struct value arguments)
{
    (void)context;
    if (feed_room(true) != FEED_OPEN || journal_is_full() || journal_is_swamped() ||
        rules_flow_is_blocked(text_argument(arguments, "flow"))) {
        call_refuse(call, ERR_FULL, "the flow has no room for the request; try again later");
        return;
    }
    SCOPED(buffer) packed = {0};
    value_pack(&packed, arguments);
    feed_add(
        &(struct message){.time = clock_wall(), .flags = MESSAGE_HOOK | 1, .payload = buffer_bytes(&packed)});
    reply_after_commit(call, journal_ask(), UNDEFINED);
}

static void report_own_alarm(struct value alarm)
{
    report_alarm(role_names[ROLE_MQTTD], alarm);
}

static void report_peers_alarm(void *context, struct call *call, struct value alarm)
{
    (void)context;
    report_alarm(role_names[call_peer(call)->role], alarm);
    call_reply(call, UNDEFINED);
}

static void hold_feed_for(struct peer *peer)
{
    backer = peer;
    spool_hold(peer);
    journal_ask();
}

static void hold_for_backup(void *context, struct call *call, struct value arguments)
{
    (void)context;
    hold_feed_for(value_is_true(value_get(arguments, "hold")) ? call_peer(call) : NULL);
    call_reply(call, UNDEFINED);
}

static void copy_store(void *context, struct call *call, struct value arguments)
{
    (void)context, (void)arguments;
    if (backer == call_peer(call))
        store_copy(journal_store(), call_finish, call);
    else
        call_refuse(call, ERR_UNAVAILABLE, "mqttd was away during the backup; try again");
}

static const struct method methods[] = {
    {"alarms.report", report_peers_alarm},
    {"backup.copy", copy_store},
    {"backup.hold", hold_for_backup},
    {"catalog.apply", apply_catalog},
    {"catalog.snapshot", snapshot_catalog},
    {"clients.ids", admin_list_client_ids},
    {"clients.kick", admin_kick},
    {"clients.list", admin_list_clients},
    {"clients.read", admin_read_client},
    {"feed.block", block_feed},
    {"feed.hook", feed_hook},
    {"feed.listen", listen_for_tests},
    {"feed.source", sources_feed},
    {"feed.tick", tick_feed},
    {"figures", report_figures},
    {"publish", admin_publish},
    {"retained.clear", admin_clear_retained},
    {"retained.delete", admin_delete_retained},
    {"retained.list", admin_list_retained},
    {"retained.read", admin_read_retained},
    {"status", report_status},
    {"subscriptions.add", admin_subscribe},
    {"subscriptions.list", admin_list_subscriptions},
    {"subscriptions.read", admin_read_subscriptions},
    {"subscriptions.remove", admin_unsubscribe},
    {"tenant.clients", call_tenant_clients},
    {"tenant.count", call_tenant_count},
    {"tenant.kick", call_tenant_kick},
    {0},
};

/* A ruled that was killed may not have been missed yet when the next one comes. */
static void peer_up(void *context, struct peer *peer)
{
    (void)context;
    if (peer->role != ROLE_RULED)
        return;
    if (ruled)
        peer_drop(ruled);
    ruled = peer;
}

static void peer_down(void *context, struct peer *peer)
{
    (void)context;
    if (peer == backer)
        hold_feed_for(NULL);
    if (peer != ruled)
        return;
    ruled = NULL;
    outlet_pause();
    republish_abandon();
    rules_block(UNDEFINED);
    stalls_retry();
}

static void take_record(void *context, struct peer *peer, const struct record *record)
{
    (void)context;
    if (peer != ruled)
        return;
    if (record->type == RECORD_LEASE) {
        republish_lease(peer, &record->lease);
    } else if (record->type == RECORD_CONFIRM) {
        outlet_confirm(record->confirm);
    } else if (record->type == RECORD_RESUME) {
        outlet_resume(peer, &record->resume);
        stalls_retry();
    } else if (record->type == RECORD_CREDIT) {
        outlet_credit(record->credit.bytes);
        stalls_retry();
    }
}

bool control_start(struct error *err)
{
    static struct arena arena;
    struct link_options options = {.role = ROLE_MQTTD,
                                   .name = "mqttd",
                                   .up = peer_up,
                                   .down = peer_down,
                                   .record = take_record,
                                   .methods = methods};
    alarm_observe(report_own_alarm);
    control_link = link_listen(link_endpoint(&arena, config, ROLE_MQTTD), &options, err);
    return control_link != NULL;
}

void control_stop(void)
{
    alarm_observe(NULL);
    link_free(TAKE(control_link));
}
