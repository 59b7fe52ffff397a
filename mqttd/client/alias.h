/* alias: a connection's topic aliases, both ways. */
#pragma once

#include "mqttd/client/client.h"

enum { MOST_ALIASES = 256 };

/* Gives a publish its topic and takes the alias out of its properties, if it has one. Both are lent until
 * the next call. */
enum mqtt_reason alias_resolve(struct client *client, struct mqtt_publish *publish);

void aliases_allow(struct client *client, uint32_t count); /* how many the client takes */
/* The alias to send with a topic, or 0. *known says whether the client has been told it before. */
uint16_t alias_choose(struct aliases *aliases, struct bytes topic, bool *known);

void aliases_free(struct aliases *aliases); /* accepts NULL */
