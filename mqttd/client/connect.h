/* connect: from CONNECT to CONNACK. */
#pragma once

#include "mqttd/client/client.h"

/* A CONNECT that waits to be judged. Its client is not read meanwhile. */
struct admission {
    struct client *client; /* NULL once it is gone */
    struct mqtt_connect connect;
    struct tenant *tenant;     /* NULL until it is placed */
    struct identity *identity; /* of one that is accepted, unless it is anonymous */
    struct node node;          /* for whoever has it wait */
    size_t size;
    char packet[];
};

enum mqtt_reason handle_connect(struct client *client, struct bytes packet);

/* Admits the client to its tenant if the verdict is MQTT_OK, or else refuses it. Frees the admission. */
void admission_finish(struct admission *admission, enum mqtt_reason verdict);
