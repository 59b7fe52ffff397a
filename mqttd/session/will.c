#include "mqttd/session/will.h"

#include "common/clock.h"
#include "mqttd/routing/router.h"
#include "proto/mqtt/property.h"

int64_t will_delay_ms(const struct parcel *will)
{
    return property_number(will->message.properties, PROPERTY_WILL_DELAY, 0) * (int64_t)1000;
}

void will_publish(struct parcel *will)
{
    if (!will)
        return;
    SCOPED(buffer) properties = {0};
    property_add_all_but(&properties, will->message.properties, PROPERTY_WILL_DELAY);
    struct publication publication = {.parcel.message = will->message,
                                      .tenant = tenant_get(will->message.origin.tenant),
                                      .cannot_wait = true};
    publication.parcel.message.properties = (struct bytes){properties.data, properties.len};
    publication.parcel.message.time = clock_wall();
    router_publish(&publication);
    parcel_drop(will);
}
