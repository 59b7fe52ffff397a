/* /api/v5/alarms: apid's own, and those that it collects from mqttd and ruled. */
#include "apid/api/handlers.h"
#include "apid/daemons.h"
#include "apid/http/page.h"
#include "common/alarm.h"
#include "common/clock.h"

struct listing {
    bool activated;
    struct page page;
};

const struct field alarm_filter_fields[] = {
    FIELD(listing, activated, .preset = "true", .doc = "The active alarms, or else those that have ended."),
    {0},
};

static struct value show(struct request *request, enum role daemon, struct value alarm)
{
    struct arena *arena = &request->arena;
    struct value start = value_get(alarm, "activated_at"), end = value_get(alarm, "deactivated_at");
    int64_t duration = (value_is_set(end) ? end.integer : clock_wall()) - start.integer;
    return OBJECT(arena, {"node", value_text(request->settings->node.id)}, {"name", value_get(alarm, "name")},
                  {"message", value_get(alarm, "message")},
                  {"details", OBJECT(arena, {"daemon", value_text(role_names[daemon])})},
                  {"duration", value_int(MAX(duration, 0))}, {"activate_at", shown_time(arena, start)},
                  {"deactivate_at", shown_time(arena, end)});
}

/* Stands in for a daemon's alarms, so that its silence does not pass for good news. */
static struct value silence_of(struct arena *arena, enum role daemon)
{
    struct value *alarm = ARENA_NEW(arena, value);
    *alarm =
        OBJECT(arena, {"name", value_text(arena_printf(arena, "daemon_unavailable:%s", role_names[daemon]))},
               {"message", value_text("it is not answering, so its alarms are unknown")},
               {"activated_at", value_int(clock_wall())});
    return value_array(alarm, 1);
}

static void collect(struct request *request, enum role daemon, struct value alarms)
{
    struct listing *listing = request->state;
    EACH_ITEM(alarm, value_is_set(alarms) ? alarms : silence_of(&request->arena, daemon)) {
        bool active = !value_is_set(value_get(*alarm, "deactivated_at"));
        if (active == listing->activated && page_takes_next(&listing->page))
            builder_add(&listing->page.data, show(request, daemon, *alarm));
    }
}

static bool on_ruled_listed(struct request *request, struct value alarms)
{
    struct listing *listing = request->state;
    collect(request, ROLE_RULED, alarms);
    collect(request, ROLE_APID, alarm_list(&request->arena));
    return page_reply(request, &listing->page);
}

static bool on_mqttd_listed(struct request *request, struct value alarms)
{
    collect(request, ROLE_MQTTD, alarms);
    return ask_briefly(request, ROLE_RULED, "alarms.list", UNDEFINED, on_ruled_listed);
}

bool alarms_list(struct request *request)
{
    struct listing *listing = request->state = ARENA_NEW(&request->arena, listing);
    return page_open(request, &listing->page, alarm_filter_fields, listing) &&
           ask_briefly(request, ROLE_MQTTD, "alarms.list", UNDEFINED, on_mqttd_listed);
}

static bool on_mqttd_forgot(struct request *request, struct value result)
{
    (void)result;
    return ask_briefly(request, ROLE_RULED, "alarms.forget", UNDEFINED, reply_done);
}

bool alarms_forget(struct request *request)
{
    alarm_forget_history();
    return ask_briefly(request, ROLE_MQTTD, "alarms.forget", UNDEFINED, on_mqttd_forgot);
}
