#include "apid/http/events.h"

#include "common/loop.h"

enum { PIECE = 32 * KIB };

static struct list streams;
static struct task *server_task;

/* A line break would end the event's field, so each line is a field of its own. */
void events_add(struct event_stream *stream, struct bytes data)
{
    buffer_add(&stream->unsent, BYTES("data: "));
    for (size_t i = 0; i < data.len; i++) {
        if (data.data[i] != '\n' && data.data[i] != '\r')
            buffer_add_char(&stream->unsent, data.data[i]);
        else if (!bytes_start(bytes_skip(data, i), BYTES("\r\n")))
            buffer_add(&stream->unsent, BYTES("\ndata: "));
    }
    buffer_add(&stream->unsent, BYTES("\n\n"));
}

static void free_if_done(struct event_stream *stream)
{
    if (stream->connection || stream->pulling)
        return;
    list_remove(&streams, &stream->node);
    buffer_release(&stream->unsent);
    free(stream);
}

void events_pulled(struct event_stream *stream, bool is_last)
{
    /* Only writing shows that a client has gone, so a comment stands in for silence. */
    if (!stream->unsent.len)
        buffer_add(&stream->unsent, BYTES(":\n\n"));
    stream->pulling = false;
    stream->ended = is_last;
    if (stream->connection) {
        MHD_resume_connection(stream->connection);
        loop_defer(server_task);
    }
    free_if_done(stream);
}

static ssize_t give(void *context, uint64_t position, char *out, size_t room)
{
    (void)position;
    struct event_stream *stream = context;
    struct bytes piece = bytes_head(bytes_skip(buffer_bytes(&stream->unsent), stream->sent), room);
    if (piece.len) {
        memcpy(out, piece.data, piece.len);
        stream->sent += piece.len;
        return (ssize_t)piece.len;
    }
    buffer_clear(&stream->unsent);
    stream->sent = 0;
    if (stream->ended || !stream->pull(stream))
        return MHD_CONTENT_READER_END_OF_STREAM;
    stream->pulling = true;
    MHD_suspend_connection(stream->connection);
    return 0;
}

static void on_gone(void *context)
{
    struct event_stream *stream = context;
    stream->connection = NULL;
    free_if_done(stream);
}

struct MHD_Response *events_respond(struct event_stream *stream, struct MHD_Connection *connection,
                                    struct task *run)
{
    server_task = run;
    stream->connection = connection;
    list_append(&streams, &stream->node);
    return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, PIECE, give, stream, on_gone);
}

void events_stop(void)
{
    LIST_EACH(stream, &streams, event_stream, node) {
        stream->ended = true;
        if (stream->pulling && stream->connection)
            MHD_resume_connection(stream->connection);
    }
}
