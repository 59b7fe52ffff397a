/* link: records and calls between two daemons, over ZeroMQ.
 *
 * From a peer's `up` to its `down`, records arrive once and in order. What was under way at `down` may or may
 * not have arrived: a link carries, and never has custody. It sets no bound either; senders of bulk data
 * keep to the credit that their own records give. All that is sent in one turn leaves as one frame. */
#pragma once

#include "common/settings.h"
#include "proto/record.h"

enum role { ROLE_MQTTD, ROLE_RULED, ROLE_SINKD, ROLE_APID };
extern const char *const role_names[];

struct link;
struct call;

/* Valid from `up` until `down` returns. A daemon that comes back is a new peer. */
struct peer {
    enum role role;
    const char *name;
    struct value about; /* what it said of itself */
    bool remote;        /* it came over TCP */
    void *data;         /* the handlers' own */
};

/* `arguments` lasts until the call is answered, which must happen exactly once, now or later. */
struct method {
    const char *name;
    void (*run)(void *context, struct call *call, struct value arguments);
};

const struct method *method_find(const struct method *methods, struct bytes name); /* or NULL */

struct link_options {
    enum role role; /* of this daemon */
    const char *name;
    struct value about;

    void *context;
    void (*up)(void *context, struct peer *peer);
    void (*down)(void *context, struct peer *peer);
    void (*record)(void *context, struct peer *peer, const struct record *record); /* lent for the call */
    /* Ends with {0}; remote peers cannot call them. Every link also answers alarms.list and alarms.forget. */
    const struct method *methods;

    /* For tcp://, which is always CURVE. Keys are in Z85. */
    const char *secret_key;
    const char *server_key;   /* when connecting */
    struct texts client_keys; /* when listening: no other is let in */
};

/* Where mqttd or ruled listens on this host. */
const char *link_endpoint(struct arena *arena, const struct settings *settings, enum role server);

/* The options are copied, but not what they point to. NULL and *err on failure. */
struct link *link_listen(const char *endpoint, const struct link_options *options, struct error *err);
/* Keeps trying for as long as the link lives, so it has one peer or none. */
struct link *link_connect(const char *endpoint, const struct link_options *options, struct error *err);
/* Sends what is waiting, then closes without calling the handlers. Not from within one. Accepts NULL. */
void link_free(struct link *link);

void peer_send(struct peer *peer, enum record_type type, const void *fields);
/* Ends the session, with `down`, before returning. The other side starts a new one. */
void peer_drop(struct peer *peer);

/* Called exactly once, and never from within peer_call(). `err` is NULL on success, and ERR_UNAVAILABLE
 * if the peer went down, as one does after 5 s of silence. The result is lent. */
typedef void reply_fn(void *context, struct value result, const struct error *err);
void peer_call(struct peer *peer, const char *method, struct value arguments, reply_fn *done, void *context);

struct arena *call_arena(struct call *call); /* lasts until the answer */
struct peer *call_peer(struct call *call);   /* NULL once the caller is gone; answer all the same */
void call_reply(struct call *call, struct value result);
void call_fail(struct call *call, const struct error *err);
void call_refuse(struct call *call, enum error_code code, const char *format, ...) PRINTF(3);
void call_finish(void *call, const struct error *err); /* fails it, or with NULL replies with nothing */
/* A reply_fn whose context is a call: passes another daemon's answer on. */
void call_relay(void *call, struct value result, const struct error *err);
