#include "mqttd/access.h"

#include "mqttd/config.h"

void access_admit(struct admission *admission)
{
    admission_finish(admission, config->auth.allow_anonymous ? MQTT_OK : MQTT_NOT_AUTHORIZED,
                     tenant_get(BYTES("")));
}

bool access_is_reserved(struct bytes topic)
{
    if (!bytes_start(topic, BYTES("$")))
        return false;
    struct bytes first = bytes_cut(&topic, '/');
    return bytes_is(first, "$events") || bytes_is(first, "$bridges") || bytes_is(first, "$SYS");
}

bool access_may_publish(const struct client *client, const struct mqtt_publish *publish)
{
    (void)client;
    return !access_is_reserved(publish->topic);
}

bool access_may_subscribe(const struct client *client, struct bytes filter)
{
    (void)client, (void)filter;
    return true;
}
