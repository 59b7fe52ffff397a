/* identity: what a session's client has proven. An anonymous one has none. It is saved with the session, so
 * that access rules hold while the client is away, and nobody else resumes it. */
#pragma once

#include "mqttd/access/account.h"
#include "mqttd/schedule.h"
#include "mqttd/session/session.h"

enum proof { PROOF_PASSWORD, PROOF_CERTIFICATE, PROOF_TOKEN, PROOF_SERVICE };

/* Borrows all that it holds. */
struct grant {
    enum proof proof;
    struct bytes name; /* .data is NULL if the proof does not cover one */
    bool superuser;
    struct value rules; /* access rules of its own, or undefined */
    int64_t expires;    /* by the wall clock; 0 for never */
};

enum finding { PROVEN, UNPROVEN, UNDECIDED };

struct identity {
    struct session *session;
    struct account *account; /* NULL without a name */
    struct node node;        /* among the account's */
    enum proof proof;
    bool superuser;
    struct own_rules {
        struct arena arena;
        struct value written;
        struct access_rules rules;
    } * own; /* NULL without any */
    int64_t expires;
    struct deadline deadline;
};

/* The caller owns the result. NULL and *err if the grant's rules are not valid. */
struct identity *identity_new(struct tenant *tenant, const struct grant *grant, struct error *err);
void identity_free(struct identity *identity); /* accepts NULL */
DEFINE_CLEANUP(identity);

/* Gives it to a session, in place of its last. May be NULL. The client is disconnected when it expires. */
void identity_attach(struct identity *identity, struct session *session);

struct bytes identity_name(const struct identity *identity); /* .data is NULL without one, and for NULL */
bool identity_is_superuser(const struct identity *identity); /* false for NULL */

/* The stored form, which is valid until the next call; empty for NULL. */
struct bytes identity_pack(const struct identity *identity);
void identity_restore(struct session *session, struct bytes packed);

/* Seconds since 1970, as a token or a service gives them, in ms. False unless it is a number or absent. */
MUST_USE bool read_moment(struct value seconds, int64_t *ms);
