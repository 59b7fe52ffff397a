/* Events about the alarms of any daemon. They belong to the default tenant. */
#include "mqttd/events/report.h"

void report_alarm(const char *daemon, struct value alarm)
{
    struct value cleared = value_get(alarm, "deactivated_at");
    struct origin nobody = {0};
    struct arena *arena =
        event_begin(value_is_set(cleared) ? EVENT_ALARM_DEACTIVATED : EVENT_ALARM_ACTIVATED, &nobody);
    if (!arena)
        return;
    EVENT_ADD({"name", value_get(alarm, "name")}, {"message", value_get(alarm, "message")},
              {"details", OBJECT(arena, {"daemon", value_text(daemon)})},
              {"activated_at", value_get(alarm, "activated_at")});
    if (value_is_set(cleared))
        EVENT_ADD({"deactivated_at", cleared});
    event_end(EVENT_STORED, 0);
}
