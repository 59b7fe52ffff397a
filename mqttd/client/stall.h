/* stall: clients whose publishes have no room yet.
 *
 * A short wait pauses the client, and loses nothing. For a wait that may be long its QoS 1 and 2 publishes
 * are held, unacknowledged, so that its pings and acknowledgements can still be read. */
#pragma once

#include "mqttd/client/client.h"

void stall_pause(struct client *client);
/* MQTT_OK, or the reason to disconnect a client that has sent more than can be held. */
enum mqtt_reason stall_hold(struct client *client, const struct mqtt_publish *publish);
bool stall_is_holding(const struct client *client);
void stall_free(struct client *client);

void stalls_retry(void); /* there may be room now */
