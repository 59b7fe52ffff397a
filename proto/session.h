/* session: a link's state for one peer. For link.c and call.c only. */
#pragma once

#include "common/list.h"
#include "proto/link.h"

struct session {
    struct peer peer;
    struct link *link;
    struct node node;
    struct arena arena;
    enum { SESSION_GREETING, SESSION_UP, SESSION_ENDED } state;

    struct bytes route; /* a listener's address for it */
    int fd;
    uint64_t id, frames_sent, frames_received;
    struct buffer out;
    int silent_beats;
    bool spoke; /* since the last heartbeat */

    struct list asked, answering;
    uint64_t last_call;
};

static inline struct session *session_of(struct peer *peer)
{
    return CONTAINER_OF(peer, session, peer);
}

/* False if the record cannot be read. */
MUST_USE bool calls_take_call(struct session *session, const struct link_options *options,
                              const struct call_record *record);
MUST_USE bool calls_take_reply(struct session *session, const struct reply_record *record);

/* Cuts incoming calls loose from the session, and fails outgoing ones: with their callbacks, or silently. */
void calls_abandon(struct session *session, bool call_back);
