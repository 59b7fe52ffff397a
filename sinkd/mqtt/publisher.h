/* publisher: the outbound half of a connection to another broker, for one batch at a time.
 *
 * A row's packet id is its place in the batch, from 1. Rows at QoS 0 have no answer of their own, so a ping
 * follows them: its answer shows that the broker has read them. */
#pragma once

#include "sinkd/mqtt/subscriber.h"

/* Zero it, and set the first. */
struct publisher {
    struct subscriber *subscriber; /* the other half, which has the connection and its settings */
    bool resumed;
    struct {
        size_t window, packet_size;
        uint32_t qos;
        bool retain;
    } limits;

    struct batch *batch;    /* NULL between batches */
    struct buffer progress; /* a byte for each row that has had its turn */
    size_t unacknowledged;
    bool awaits_ping, halted;
};

void publisher_release(struct publisher *publisher);
void publisher_join(struct publisher *publisher, const struct mqtt_answer *connack);
/* Ends any batch. `fault` is a flow's name for the reason: see proto/errand.h. */
void publisher_lose(struct publisher *publisher, const char *reason, const char *fault);
const char *publisher_fault_of(enum mqtt_reason reason, const char *otherwise);

void publisher_start(struct publisher *publisher, struct batch *batch);
/* Sends what the window has room for, and ends the batch once all of it has been answered. True if the caller
 * must send a ping now. */
MUST_USE bool publisher_advance(struct publisher *publisher);
/* PUBACK, PUBREC or PUBCOMP. False if the connection must end. */
MUST_USE bool publisher_take(struct publisher *publisher, const struct mqtt_packet *packet,
                             struct error *err);
void publisher_take_pong(struct publisher *publisher); /* once every ping has been answered */
