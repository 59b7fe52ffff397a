/* subscribe: SUBSCRIBE and UNSUBSCRIBE. A persistent session is answered once the change is committed. */
#pragma once

#include "mqttd/client/client.h"

enum mqtt_reason handle_subscribe(struct visit *visit, struct mqtt_packet *packet);
enum mqtt_reason handle_unsubscribe(struct visit *visit, struct mqtt_packet *packet);

/* One filter of such a packet, for a session that need not have a client. To subscribe it must be valid. */
void subscribe(struct session *session, struct mqtt_filter filter, struct bytes properties);
enum mqtt_reason unsubscribe(struct session *session, struct bytes filter, struct bytes properties);
