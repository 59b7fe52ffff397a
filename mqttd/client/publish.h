/* publish: messages that come from a client. */
#pragma once

#include "mqttd/client/client.h"
#include "mqttd/routing/router.h"

enum mqtt_reason handle_publish(struct visit *visit, struct mqtt_packet *packet);
enum mqtt_reason handle_release(struct visit *visit, struct mqtt_packet *packet);

/* Routes and answers a publish whose alias is resolved. Unless *routing says that it has to wait, it is done
 * with. Returns MQTT_OK or the reason to disconnect. */
enum mqtt_reason publish_accept(struct visit *visit, const struct mqtt_publish *publish,
                                enum routing *routing);

struct message message_of_publish(const struct mqtt_publish *publish); /* without time or origin */
