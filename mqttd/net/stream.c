#include "mqttd/net/stream.h"
#include "mqttd/net/linger.h"

#include <errno.h>
#include <unistd.h>

#include "common/vector.h"
#include "mqttd/net/connection.h"

enum {
    PIECE_SIZE = 64 * KIB,       /* wrapped and sent at a time */
    TOO_MUCH_UNSENT = 256 * KIB, /* only answers to a client that asks and never reads come to this */
};

static VECTOR(struct stream *) streams; /* by descriptor */
static struct buffer framed, sealed;    /* of whichever stream is being served */

static struct bytes seal(struct stream *stream, struct bytes plain)
{
    if (!stream->tls)
        return plain;
    tls_seal(stream->tls, plain, &sealed);
    return buffer_bytes(&sealed);
}

/* Sends, in order, .unsent and `plain`, and keeps what the socket does not take. False if it is broken. */
static bool transmit(struct stream *stream, struct bytes plain)
{
    struct bytes wire = seal(stream, plain);
    bool is_behind = stream->unsent.len;
    if (is_behind) {
        buffer_add(&stream->unsent, wire);
        wire = buffer_bytes(&stream->unsent);
    }
    ssize_t sent = wire.len ? send(stream->fd, wire.data, wire.len, MSG_NOSIGNAL) : 0;
    bool is_sound = sent >= 0 || errno == EAGAIN;
    if (!is_sound || sent == (ssize_t)wire.len)
        buffer_release(&stream->unsent);
    else if (is_behind)
        buffer_drop(&stream->unsent, (size_t)MAX(sent, 0));
    else
        buffer_add(&stream->unsent, bytes_skip(wire, (size_t)MAX(sent, 0)));
    framed.len = sealed.len = 0;
    return is_sound;
}

static struct bytes frame(const struct stream *stream, struct bytes data)
{
    if (!stream->websocket)
        return data;
    websocket_frame(&framed, data);
    return buffer_bytes(&framed);
}

/* A piece cannot be taken back once it is wrapped. While some of it is unsent, its last byte is reported as
 * not written, which has the connection come back when the socket is writable. */
static ssize_t stream_write(struct connection *connection, struct bytes data)
{
    struct stream *stream = streams.items[connection->fd];
    bool is_sound = !stream->unsent.len || transmit(stream, BYTES(""));
    size_t taken = stream->holds_last_byte;
    while (is_sound && !stream->unsent.len && taken < data.len) {
        struct bytes piece = bytes_head(bytes_skip(data, taken), PIECE_SIZE);
        is_sound = transmit(stream, frame(stream, piece));
        taken += piece.len;
    }
    stream->holds_last_byte = taken && stream->unsent.len;
    errno = EPIPE;
    return is_sound ? (ssize_t)(taken - stream->holds_last_byte) : -1;
}

/* Reads no more than can be opened at once, because only the socket wakes the connection. */
static ssize_t receive(struct stream *stream, char *into, size_t room)
{
    static char records[64 * KIB];
    if (!stream->tls)
        return recv(stream->fd, into, room, 0);
    ssize_t len = recv(stream->fd, records, MIN(sizeof(records), room - TLS_RECORD_SIZE), 0);
    if (len <= 0)
        return len;
    stream->ended = !tls_open(stream->tls, (struct bytes){records, (size_t)len}, into, &room, &sealed);
    errno = EAGAIN;
    return room ? (ssize_t)room : -1;
}

static ssize_t stream_read(struct connection *connection, char *into, size_t room)
{
    struct stream *stream = streams.items[connection->fd];
    ssize_t received = stream->ended ? 0 : receive(stream, into, room);
    if (received == 0 || (received < 0 && errno != EAGAIN))
        return received;

    size_t len = (size_t)MAX(received, 0);
    if (stream->websocket && !websocket_unframe(stream->websocket, into, &len, &framed))
        stream->ended = true;
    if (framed.len || sealed.len || stream->unsent.len)
        transmit(stream, buffer_bytes(&framed));
    stream->ended |= stream->unsent.len > TOO_MUCH_UNSENT;
    if (stream->ended) /* what came before the end counts; this wakes the connection for the end itself */
        shutdown(stream->fd, SHUT_RD);
    errno = EAGAIN;
    return len ? (ssize_t)len : -1;
}

void stream_free(struct stream *stream)
{
    SSL_free(stream->tls);
    free(stream->certificate_name);
    websocket_free(stream->websocket);
    buffer_release(&stream->unsent);
    linger_and_close(stream->fd);
    free(stream);
}

static void stream_close(struct connection *connection)
{
    struct stream *stream = TAKE(streams.items[connection->fd]);
    if (stream->websocket)
        websocket_close(stream->websocket, &framed);
    if (stream->tls) {
        seal(stream, buffer_bytes(&framed));
        framed.len = 0;
        tls_close(stream->tls, &sealed);
    }
    transmit(stream, buffer_bytes(&framed));
    stream_free(stream);
}

const struct transport stream_transport = {.read = stream_read, .write = stream_write, .close = stream_close};

void stream_adopt(struct stream *stream)
{
    while (streams.count <= (size_t)stream->fd)
        VECTOR_ADD(&streams, NULL);
    streams.items[stream->fd] = stream;
    if (stream->tls)
        tls_leave_socket(stream->tls);
}

const struct stream *stream_of(const struct connection *connection)
{
    return connection->listener->transport == &stream_transport ? streams.items[connection->fd] : NULL;
}
