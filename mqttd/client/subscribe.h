/* subscribe: SUBSCRIBE and UNSUBSCRIBE. A persistent session is answered once the change is committed. */
#pragma once

#include "mqttd/client/client.h"

enum mqtt_reason handle_subscribe(struct visit *visit, struct mqtt_packet *packet);
enum mqtt_reason handle_unsubscribe(struct visit *visit, struct mqtt_packet *packet);
