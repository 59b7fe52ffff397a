/* client: one connection's MQTT state machine, for all versions. */
#pragma once

#include "mqttd/net/connection.h"
#include "mqttd/schedule.h"
#include "mqttd/session/session.h"
#include "proto/mqtt/packet.h"

struct client {
    struct connection connection;
    union {
        struct admission *admission; /* while ADMITTING */
        struct session *session;     /* while CONNECTED */
    };

    /* Most clients have none of these. */
    const char *username;
    struct parcel *will;
    struct aliases *aliases;
    struct replies *replies;
    struct stall *stall;

    int64_t connected_at : 46; /* by the wall clock */
    bool bridge : 1, clean_start : 1;
    uint16_t keep_alive;     /* seconds */
    uint32_t received, sent; /* publishes */
    struct deadline deadline;
    uint32_t heard;      /* the low bits of the steady clock */
    uint32_t max_packet; /* that it takes */
    uint16_t window;     /* messages that it may have unacknowledged */
    uint8_t version;     /* enum mqtt_version */
    enum __attribute__((packed)) { CLIENT_NEW, CLIENT_ADMITTING, CLIENT_CONNECTED, CLIENT_GONE } state;
};
_Static_assert(sizeof(struct client) <= 120, "any more costs each idle client another 16 bytes of heap");

/* What the packets of one read have in common. */
struct visit {
    struct client *client;
    int64_t time; /* by the wall clock; it and the origin are filled in for the first publish */
    struct origin origin;
    struct remote_text peer;
};

/* A packet's handler returns MQTT_OK, or the reason to disconnect, or this to have the same packet again once
 * there may be room. The client is not read meanwhile. */
#define TRY_LATER MQTT_SERVER_BUSY

MUST_USE bool clients_start(struct error *err);
void clients_stop(void);
size_t clients_connected(void);

/* For connect.c, which has given the client its session and limits. */
void client_mark_connected(struct client *client);
/* Tells the client why, where its version has a way to, and leaves its session. Its memory lasts until the
 * end of the turn. Not from within the router, since it may publish a will. */
void client_end(struct client *client, enum mqtt_reason reason);
struct origin client_origin(const struct client *client, struct remote_text *peer); /* borrows *peer */
