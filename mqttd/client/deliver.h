/* deliver: messages that go to a client. */
#pragma once

#include "mqttd/client/client.h"

/* Writes a PUBLISH to a client whose connection has room. `publish` brings the flags, the id and any
 * properties to add, and is used up. False if the packet is larger than the client takes, and so was left
 * out. */
bool deliver_publish(struct client *client, struct parcel *parcel, struct mqtt_publish *publish);
