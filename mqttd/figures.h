/* figures: the broker's totals, and their topics under $SYS/broker/.
 *
 * They are published only while a subscription wants one, and are neither retained nor stored. */
#pragma once

#include "mqttd/session/session.h"

extern struct figures {
    uint64_t bytes_received, bytes_sent;
    uint64_t packets_received, packets_sent;
    uint64_t publishes_received, publishes_sent, publishes_dropped;
    uint64_t payload_bytes_received, payload_bytes_sent;
    uint64_t subscriptions, retained, most_connected;
} figures;

static inline void figures_count_received(size_t payload_bytes)
{
    figures.publishes_received++;
    figures.payload_bytes_received += payload_bytes;
}

static inline void figures_count_sent(size_t payload_bytes)
{
    figures.packets_sent++;
    figures.publishes_sent++;
    figures.payload_bytes_sent += payload_bytes;
}

void figures_start(void);
struct value figures_describe(struct arena *arena); /* for monitoring; docs/monitoring.md has the names */

/* 1 for a new one and -1 for one that ends. The filter is without any "$share/name/". */
void figures_count_subscription(struct bytes filter, int change);
/* Queues the figures that the filter matches, as if they were retained. `like` gives the identifiers and the
 * ticket. */
struct offer;
void figures_replay(struct session *session, struct bytes filter, const struct offer *like);
