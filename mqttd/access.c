#include "mqttd/access.h"

#include "common/topic.h"
#include "mqttd/config.h"

void access_admit(struct admission *admission)
{
    admission_finish(admission, config->auth.allow_anonymous ? MQTT_OK : MQTT_NOT_AUTHORIZED,
                     tenant_get(BYTES("")));
}

bool access_may_publish(const struct client *client, const struct mqtt_publish *publish)
{
    (void)client;
    return !topic_is_reserved(publish->topic);
}

bool access_may_subscribe(const struct client *client, struct bytes filter)
{
    (void)client, (void)filter;
    return true;
}
