/* The whole node's figures, gathered from mqttd and ruled: as JSON, and for Prometheus. */
#include "apid/api/handlers.h"
#include "apid/api/prometheus.h"
#include "apid/daemons.h"
#include "common/alarm.h"
#include "common/clock.h"

struct overview {
    bool each, backlogs;
    struct value rule, action;
    struct value figures[ROLE_APID + 1]; /* undefined for a daemon that is silent */
    result_fn *show;
};

const struct field overview_fields[] = {
    FIELD(overview, each, .doc = "Adds a row for every rule, flow, action, connector and worker."),
    FIELD(overview, rule, .doc = "Adds a row for the rule with this id; it may be repeated."),
    FIELD(overview, action, .doc = "Adds a row for the action with this id; it may be repeated."),
    FIELD(overview, backlogs, .doc = "Adds a row for each action that has rows waiting."),
    {0},
};

/* What more than one daemon has is listed together. */
static const char *const listed_together[] = {"alarms", "disk_used", "disk_allowed", "commit_latency", NULL};

static struct value own_figures(struct arena *arena, struct value figures)
{
    return value_is_set(figures) ? without_members(arena, figures, listed_together) : NULL_VALUE;
}

static struct value assemble(struct request *request, const struct value *figures)
{
    struct arena *arena = &request->arena;
    struct builder daemons = builder_array(arena), alarms = builder_array(arena),
                   stores = builder_array(arena);
    bool has_workers = value_get(value_get(figures[ROLE_RULED], "workers"), "count").integer > 0;
    for (enum role role = 0; role <= ROLE_APID; role++) {
        struct value name = value_text(role_names[role]), of = figures[role];
        bool up = role == ROLE_SINKD ? has_workers : value_is_set(of);
        builder_add(&daemons, OBJECT(arena, {"name", name}, {"up", value_bool(up)}));
        EACH_ITEM(alarm, value_get(of, "alarms"))
            builder_add(&alarms, value_with(arena, *alarm, "daemon", name));
        if (value_is_set(value_get(of, "disk_used")))
            builder_add(&stores, OBJECT(arena, {"daemon", name}, {"disk_used", value_get(of, "disk_used")},
                                        {"disk_allowed", value_get(of, "disk_allowed")},
                                        {"commit_latency", value_get(of, "commit_latency")}));
    }
    struct value node =
        OBJECT(arena, {"id", value_text(request->settings->node.id)}, {"version", value_text(WEIR_VERSION)});
    return OBJECT(arena, {"time", value_int(clock_wall())}, {"node", node}, {"daemons", daemons.value},
                  {"alarms", alarms.value}, {"stores", stores.value},
                  {"mqttd", own_figures(arena, figures[ROLE_MQTTD])},
                  {"ruled", own_figures(arena, figures[ROLE_RULED])});
}

static bool on_ruled_heard(struct request *request, struct value figures)
{
    struct overview *overview = request->state;
    overview->figures[ROLE_RULED] = figures;
    overview->figures[ROLE_APID] = OBJECT(&request->arena, {"alarms", alarm_list_active(&request->arena)});
    return overview->show(request, assemble(request, overview->figures));
}

static bool on_mqttd_heard(struct request *request, struct value figures)
{
    struct overview *overview = request->state;
    overview->figures[ROLE_MQTTD] = figures;
    return ask_briefly(request, ROLE_RULED, "figures",
                       OBJECT(&request->arena, {"each", value_bool(overview->each)}, {"rule", overview->rule},
                              {"action", overview->action}, {"backlogs", value_bool(overview->backlogs)}),
                       on_ruled_heard);
}

static bool gather(struct request *request, struct overview wanted)
{
    struct overview *overview = request->state = ARENA_NEW(&request->arena, overview);
    *overview = wanted;
    return ask_briefly(request, ROLE_MQTTD, "figures", UNDEFINED, on_mqttd_heard);
}

bool overview_read(struct request *request)
{
    struct overview wanted = {.show = reply_result};
    return request_load(request, overview_fields, request_typed_query(request, overview_fields), &wanted) &&
           gather(request, wanted);
}

static bool reply_for_prometheus(struct request *request, struct value overview)
{
    prometheus_write(&request->answer.body, overview);
    return reply_as(request, 200, PROMETHEUS_CONTENT_TYPE);
}

bool overview_scrape(struct request *request)
{
    return gather(request, (struct overview){.each = true, .show = reply_for_prometheus});
}
