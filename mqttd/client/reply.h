/* reply: answers to a client's packets. A durable one leaves after the next commit, and they all leave in
 * order. */
#pragma once

#include "mqttd/client/client.h"

void reply_ack(struct client *client, enum mqtt_type type, uint16_t id, enum mqtt_reason reason,
               bool durable);
void reply_packet(struct client *client, const struct mqtt_packet *packet, bool durable);

uint64_t replies_ticket(const struct client *client); /* the commit that the last one waits for, or 0 */
bool replies_pile_up(const struct client *client);
void replies_free(struct client *client);
