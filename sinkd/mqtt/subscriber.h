/* subscriber: the inbound half of a connection to another broker, with one subscription for each source.
 *
 * A message is acknowledged once every source that it matches has committed it, and in the order of arrival.
 * The socket is always read, since it also carries the actions' acknowledgements: the broker's window bounds
 * what waits at QoS 1 and 2, and QoS 0 is dropped where there is no room. */
#pragma once

#include "common/loop.h"
#include "proto/kinds/mqtt.h"
#include "proto/mqtt/packet.h"
#include "sinkd/channel.h"
#include "sinkd/mqtt/echoes.h"
#include "sinkd/source.h"

enum { MOST_ROWS_IN_BATCH = 60000 }; /* the other packet ids are for subscribing */

/* Zero it, and set the first two. */
struct subscriber {
    const struct mqtt_config *config;
    enum mqtt_version version;
    struct channel *channel; /* NULL unless the broker has admitted it */
    struct list subscriptions;
    VECTOR(struct bytes) ended; /* filters that the broker may still hold */
    uint16_t last_id;
    struct buffer receipts;
    uint64_t acknowledged; /* the number of the first receipt, less 1 */
    struct echoes echoes;
    struct task tidy;
};

struct subscription {
    struct subscriber *subscriber;
    struct node node;
    const struct mqtt_source *parameters;
    struct source *source;
    struct bytes filter; /* less any $share/group/ */
    bool is_shared;
    uint16_t id;            /* of the SUBSCRIBE that has no answer yet, or 0 */
    struct buffer receipts; /* the number of each uncommitted message's; 0 at QoS 0 */
};

void subscriber_release(struct subscriber *subscriber); /* with no subscription left */
void subscriber_join(struct subscriber *subscriber, struct channel *channel);
void subscriber_lose(struct subscriber *subscriber, const char *reason);
/* PUBLISH, PUBREL, SUBACK or UNSUBACK. False if the connection must end. */
MUST_USE bool subscriber_take(struct subscriber *subscriber, const struct mqtt_packet *packet,
                              struct error *err);
void subscriber_expect_echo(struct subscriber *subscriber, const struct mqtt_publish *sent);

struct subscription *subscription_new(struct subscriber *subscriber, const struct mqtt_source *parameters,
                                      struct source *source, struct arena *arena);
void subscription_renew(struct subscription *subscription); /* subscribes, if there is a connection */
void subscription_commit(void *state, size_t count, uint64_t tag);
/* False if it leaves messages unacknowledged, so that the connection must end. */
MUST_USE bool subscription_end(struct subscription *subscription);
