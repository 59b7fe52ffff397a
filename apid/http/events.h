/* events: an answer that goes on, as server-sent events. More is asked for only once the client has taken
 * what there was. */
#pragma once

#include <microhttpd.h>

#include "common/buffer.h"
#include "common/list.h"

/* The first member of a block from the heap, which is freed when the client is gone. Set .pull only. */
struct event_stream {
    /* True leads to one events_pulled(), though not from within. False ends the answer. */
    bool (*pull)(struct event_stream *stream);

    struct node node;
    struct MHD_Connection *connection;
    struct buffer unsent;
    size_t sent;
    bool pulling, ended;
};

void events_add(struct event_stream *stream, struct bytes data);
void events_pulled(struct event_stream *stream, bool is_last);

/* The server's. `run` is deferred when there is something to send. */
struct task;
struct MHD_Response *events_respond(struct event_stream *stream, struct MHD_Connection *connection,
                                    struct task *run);
void events_stop(void);
