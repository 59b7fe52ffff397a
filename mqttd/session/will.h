/* will: the message that a client leaves for when its connection is lost. It is a parcel whose properties
 * still hold the delay. */
#pragma once

#include "mqttd/parcel.h"

int64_t will_delay_ms(const struct parcel *will);
void will_publish(struct parcel *will); /* ends the caller's hold; accepts NULL */
