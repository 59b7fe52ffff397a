/* connect: from CONNECT to CONNACK. */
#pragma once

#include "mqttd/client/client.h"

/* A CONNECT that waits to be judged. Its client is not read meanwhile. */
struct admission {
    struct client *client; /* NULL once it is gone */
    struct mqtt_connect connect;
    char packet[];
};

enum mqtt_reason handle_connect(struct client *client, struct bytes packet);

/* Admits the client to `tenant` if the verdict is MQTT_OK, or else refuses it. Frees the admission. */
void admission_finish(struct admission *admission, enum mqtt_reason verdict, struct tenant *tenant);
