#include "mqttd/net/handshake.h"

#include <errno.h>
#include <openssl/err.h>

#include "mqttd/net/proxy.h"
#include "mqttd/net/upgrade.h"

enum { LONGEST_HEAD = 16 * KIB };

struct handshake handshake_of(struct listener *listener, int fd, struct remote remote)
{
    struct stream *stream = NEW(stream);
    stream->fd = fd;
    if (listener->tls_context)
        SSL_CTX_up_ref(listener->tls_context);
    return (struct handshake){listener, listener->tls_context, stream, remote};
}

void handshake_release(struct handshake *handshake)
{
    SSL_CTX_free(handshake->tls_context);
    buffer_release(&handshake->head);
    if (handshake->stream)
        stream_free(handshake->stream);
}

static enum progress fail(struct handshake *handshake, const char *why)
{
    handshake->failure = why;
    return HANDSHAKE_FAILED;
}

static enum progress after_recv(ssize_t result)
{
    return result > 0 ? HANDSHAKE_DONE : result < 0 && errno == EAGAIN ? HANDSHAKE_READS : HANDSHAKE_FAILED;
}

static enum progress after_tls(struct handshake *handshake, int result)
{
    switch (SSL_get_error(handshake->stream->tls, result)) {
    case SSL_ERROR_NONE:
        return HANDSHAKE_DONE;
    case SSL_ERROR_WANT_READ:
        return HANDSHAKE_READS;
    case SSL_ERROR_WANT_WRITE:
        return HANDSHAKE_WRITES;
    default: {
        long verdict = SSL_get_verify_result(handshake->stream->tls);
        return fail(handshake, verdict ? X509_verify_cert_error_string(verdict) : tls_failure());
    }
    }
}

/* It peeks, and then takes only what is the header's. */
static enum progress read_proxy_header(struct handshake *handshake)
{
    if (!handshake->listener->settings->proxy_protocol)
        return HANDSHAKE_DONE;
    struct buffer *head = &handshake->head;
    struct stream *stream = handshake->stream;
    size_t before = head->len, room = LONGEST_HEAD - before, size;
    ssize_t len = recv(stream->fd, buffer_room(head, room), room, MSG_PEEK);
    if (len <= 0)
        return after_recv(len);
    head->len += (size_t)len;
    if (!proxy_read(buffer_bytes(head), &size, &handshake->remote, &stream->proxy))
        return fail(handshake, "it sent no valid PROXY header");
    if (!size && head->len == LONGEST_HEAD)
        return fail(handshake, "its PROXY header is too long");
    recv(stream->fd, head->data + before, (size ? size : head->len) - before, 0);
    return size ? HANDSHAKE_DONE : HANDSHAKE_READS;
}

static enum progress accept_tls(struct handshake *handshake)
{
    struct stream *stream = handshake->stream;
    if (!handshake->tls_context)
        return HANDSHAKE_DONE;
    if (!stream->tls &&
        (!(stream->tls = SSL_new(handshake->tls_context)) || !SSL_set_fd(stream->tls, stream->fd)))
        return fail(handshake, tls_failure());
    enum progress progress = after_tls(handshake, SSL_accept(stream->tls));
    if (progress == HANDSHAKE_DONE)
        stream->certificate_name = tls_certificate_name(stream->tls);
    return progress;
}

static enum progress read_more_head(struct handshake *handshake)
{
    struct stream *stream = handshake->stream;
    char *into = buffer_room(&handshake->head, TLS_RECORD_SIZE);
    ssize_t len = stream->tls ? SSL_read(stream->tls, into, TLS_RECORD_SIZE)
                              : recv(stream->fd, into, TLS_RECORD_SIZE, 0);
    handshake->head.len += (size_t)MAX(len, 0);
    return stream->tls ? after_tls(handshake, (int)len) : after_recv(len);
}

/* It is small and the socket has taken little, so it goes at once or the client is gone. */
static bool send_answer(const struct stream *stream, struct bytes answer)
{
    ssize_t sent = stream->tls ? SSL_write(stream->tls, answer.data, (int)answer.len)
                               : send(stream->fd, answer.data, answer.len, MSG_NOSIGNAL);
    return sent == (ssize_t)answer.len;
}

static enum progress upgrade_to_websocket(struct handshake *handshake)
{
    if (!handshake->listener->is_websocket)
        return HANDSHAKE_DONE;
    const struct buffer *head = &handshake->head;
    const struct bytes blank_line = BYTES("\r\n\r\n");
    const char *end = NULL;
    while (!end) {
        size_t searched = head->len - MIN(head->len, blank_line.len);
        enum progress progress = read_more_head(handshake);
        if (progress != HANDSHAKE_DONE)
            return progress;
        if (head->data[0] < 'A' || head->data[0] > 'Z')
            return fail(handshake, "it sent no HTTP request");
        if (head->len > LONGEST_HEAD)
            return fail(handshake, "its HTTP request is too long");
        end = memmem(head->data + searched, head->len - searched, blank_line.data, blank_line.len);
    }
    if (end + blank_line.len != head->data + head->len)
        return fail(handshake, "it sent more before its HTTP request was answered");

    SCOPED(buffer) answer = {0};
    const char *refusal = upgrade_answer(buffer_bytes(head), handshake->listener->settings->path, &answer);
    if (!send_answer(handshake->stream, buffer_bytes(&answer)) || refusal)
        return fail(handshake, refusal);
    handshake->stream->websocket = websocket_new();
    return HANDSHAKE_DONE;
}

enum progress handshake_advance(struct handshake *handshake)
{
    static enum progress (*const steps[])(struct handshake *) = {read_proxy_header, accept_tls,
                                                                 upgrade_to_websocket};
    if (handshake->tls_context)
        ERR_clear_error(); /* another connection's would pass for this one's */
    for (; handshake->step < ARRAY_LEN(steps); handshake->step++) {
        enum progress progress = steps[handshake->step](handshake);
        if (progress != HANDSHAKE_DONE)
            return progress;
        buffer_release(&handshake->head);
    }
    return HANDSHAKE_DONE;
}
