#include "common/daemon.h"
#include "mqttd/access/access.h"
#include "mqttd/client/stall.h"
#include "mqttd/config.h"
#include "mqttd/control.h"
#include "mqttd/feed/feed.h"
#include "mqttd/feed/outlet.h"
#include "mqttd/feed/rules.h"
#include "mqttd/figures.h"
#include "mqttd/journal.h"
#include "mqttd/net/listener.h"
#include "mqttd/routing/retained.h"

const struct settings *config;

static void before_commit(void)
{
    feed_seal();
    outlet_before_commit();
}

static void after_commit(void)
{
    outlet_after_commit();
    stalls_retry();
}

static bool start(const struct settings *settings, const char *instance, struct error *err)
{
    (void)instance;
    config = settings;
    figures_start();
    return journal_open(&(struct journal_hooks){before_commit, after_commit}, err) && rules_open(err) &&
           feed_open(catalog_digest(rules_catalog()), err) && access_start(err) && retained_load(err) &&
           sessions_load(err) && control_start(err) && clients_start(err);
}

static void stop(void)
{
    journal_finish(); /* so that clients get the acknowledgements that they wait for */
    outlet_pause();
    clients_stop();
    access_stop();
    feed_seal();
    outlet_store_all();
    retained_save();
    journal_finish();
    control_stop();
    journal_close();
    loop_stop();
}

int main(int argc, char **argv)
{
    static const struct daemon mqttd = {
        .name = "mqttd",
        .summary = "Weir's MQTT broker.",
        .start = start,
        .stop = stop,
        .check = listeners_check,
        .reload = listeners_reload,
    };
    return daemon_main(&mqttd, argc, argv);
}
