/* talk: requests and their answers, in a protocol whose frames say how long they are. A talk has a
 * connection to itself, and leaves it in the pool for the next. */
#pragma once

#include "common/loop.h"
#include "proto/kinds/framed.h"

struct talk;

struct protocol {
    const char *name;
    int port;
    /* The length of the frame that starts here; 0 while that is not known; SIZE_MAX if it is no frame. */
    size_t (*measure)(struct bytes received);

    /* Writes the first request. It is called again if another server has to be tried. */
    void (*begin)(struct talk *talk, bool is_new_connection);
    /* Lends a frame. Returns false if it has called talk_end(). */
    bool (*hear)(struct talk *talk, struct bytes frame);
    /* The talk has ended, and not from within a talk_ function. */
    void (*fail)(struct talk *talk, const char *reason);
};

/* Set the first two. */
struct pool {
    const struct protocol *protocol;
    const struct framed_config *config;
    struct list idle;
    size_t idle_count, turn;
};

struct talk {
    struct line *line;
    size_t turn, untried; /* among the pool's servers */
    bool has_timed_out;   /* for fail(): the server was there, but took over request_timeout */
};

/* With the server at this address; or, if that is NULL, with the first of the pool's that answers. */
void talk_start(struct talk *talk, struct pool *pool, const char *address);
/* Append requests to this. The wait for their answers starts anew. */
struct buffer *talk_output(struct talk *talk);
/* Keep the connection only if every request has had its answer. */
void talk_end(struct talk *talk, bool keep_connection);

void pool_release(struct pool *pool); /* with no talk under way */
