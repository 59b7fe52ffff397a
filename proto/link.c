#include "proto/link.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/un.h>

#include "common/file.h"
#include "common/map.h"
#include "common/packed.h"
#include "proto/curve.h"
#include "proto/session.h"

enum {
    PROTOCOL_VERSION = 1,
    HEARTBEAT_MS = 1000,
    SILENT_BEATS = 5, /* counted, not timed, so that a daemon that was itself frozen blames nobody */
    FRAMES_PER_TURN = 16,
};

const char *const role_names[] = {"mqttd", "ruled", "sinkd", "apid", NULL};

struct link {
    struct link_options options;
    char *endpoint;
    bool listening;
    struct socket socket, monitor;
    struct doorman doorman;
    struct list sessions, ended;
    struct map by_route;
    bool may_greet;
    int lonely_beats;
    struct task flush;
    struct timer heartbeat;
    uv_idle_t *more_to_read;
};

const char *link_endpoint(struct arena *arena, const struct settings *settings, enum role server)
{
    const char *dir = settings->node.socket_dir;
    struct error ignored; /* binding or connecting will report it */
    if (strlen(dir) + strlen("/mqttd.sock") >= sizeof(((struct sockaddr_un *)0)->sun_path) &&
        file_make_dir(dir, 0700, &ignored))
        dir = arena_printf(arena, "/proc/self/fd/%d",
                           open(dir, O_PATH | O_CLOEXEC)); /* a shorter name for it */
    return arena_printf(arena, "ipc://%s/%s.sock", dir, role_names[server]);
}

static bool is_tcp(const struct link *link)
{
    return bytes_start(bytes_of(link->endpoint), BYTES("tcp://"));
}

static void start_frame(struct session *session)
{
    if (session->out.len)
        return;
    record_write(&session->out, RECORD_FRAME, &(struct frame_record){session->id, ++session->frames_sent});
    loop_defer(&session->link->flush);
}

void peer_send(struct peer *peer, enum record_type type, const void *fields)
{
    struct session *session = session_of(peer);
    start_frame(session);
    record_write(&session->out, type, fields);
}

static bool send_frame(struct link *link, struct bytes route, struct bytes frame)
{
    return link->listening ? socket_send(&link->socket, (struct bytes[]){route, frame}, 2)
                           : socket_send(&link->socket, &frame, 1);
}

static void send_bye(struct link *link, struct bytes route, uint64_t session)
{
    SCOPED(buffer) frame = {0};
    record_write(&frame, RECORD_FRAME, &(struct frame_record){session, 0});
    record_write(&frame, RECORD_BYE, NULL);
    send_frame(link, route, buffer_bytes(&frame));
    loop_defer(&link->flush);
}

/* Opens with this side's hello. */
static struct session *start_session(struct link *link, struct bytes route, uint64_t id)
{
    struct session *session = NEW(session);
    *session = (struct session){.link = link, .id = id, .fd = -1};
    session->route = arena_copy(&session->arena, route);
    list_append(&link->sessions, &session->node);
    map_add(&link->by_route, &session->route);

    SCOPED(buffer) about = {0};
    value_pack(&about, link->options.about);
    peer_send(&session->peer, RECORD_HELLO,
              &(struct hello_record){PROTOCOL_VERSION, link->options.role, bytes_of(link->options.name),
                                     buffer_bytes(&about)});
    return session;
}

/* Its memory lasts until the next flush, since a caller up the stack may be reading its frame. */
static void end_session(struct session *session, const char *why)
{
    struct link *link = session->link;
    if (session->state == SESSION_ENDED)
        return;
    bool was_up = session->state == SESSION_UP;
    session->state = SESSION_ENDED;
    map_remove(&link->by_route, &session->route);
    list_remove(&link->sessions, &session->node);
    list_append(&link->ended, &session->node);
    send_bye(link, session->route, session->id);
    if (was_up) {
        log_limited(LEVEL_INFO, "lost the link to %s: %s", session->peer.name, why);
        link->may_greet = true;
        if (link->options.down)
            link->options.down(link->options.context, &session->peer);
    }
    calls_abandon(session, true);
}

void peer_drop(struct peer *peer)
{
    end_session(session_of(peer), "this side dropped it");
}

static void free_sessions(struct list *sessions)
{
    LIST_EACH(session, sessions, session, node) {
        calls_abandon(session, false);
        buffer_release(&session->out);
        arena_release(&session->arena);
        free(session);
    }
    *sessions = (struct list){0};
}

static bool take_hello(struct session *session, const struct hello_record *hello)
{
    struct link *link = session->link;
    struct peer *peer = &session->peer;
    if (hello->version != PROTOCOL_VERSION) {
        log_limited(LEVEL_ERROR,
                    "a peer on %s speaks protocol %" PRIu64 ", not %d; run one release everywhere",
                    link->endpoint, hello->version, PROTOCOL_VERSION);
        return false;
    }
    peer->remote = link->listening && is_tcp(link);
    if (hello->role > ROLE_APID || (peer->remote && hello->role != ROLE_SINKD) ||
        !value_unpack(&session->arena, arena_copy(&session->arena, hello->about), &peer->about))
        return false;
    peer->role = (enum role)hello->role;
    peer->name = hello->name.len ? arena_copy(&session->arena, hello->name).data : role_names[peer->role];
    session->state = SESSION_UP;
    log_debug("linked to %s", peer->name);
    if (link->options.up)
        link->options.up(link->options.context, peer);
    return true;
}

static bool take_record(struct session *session, const struct record *record)
{
    const struct link_options *options = &session->link->options;
    if (session->state == SESSION_GREETING)
        return record->type == RECORD_HELLO && take_hello(session, &record->hello);
    if (record->type == RECORD_CALL)
        return calls_take_call(session, options, &record->call);
    if (record->type == RECORD_REPLY)
        return calls_take_reply(session, &record->reply);
    if (options->record)
        options->record(options->context, &session->peer, record);
    return true;
}

/* The session that a frame belongs to, or NULL. A listener starts one on a first frame. */
static struct session *session_for(struct link *link, struct bytes route, struct frame_record frame)
{
    struct session *session = MAP_GET(&link->by_route, route, session, route);
    if (session && session->id == frame.session)
        return session;
    if (link->listening && frame.sequence == 1) {
        if (session)
            end_session(session, "it started again");
        return start_session(link, route, frame.session);
    }
    if (frame.sequence)
        send_bye(link, route, frame.session);
    return NULL;
}

static void take_frame(struct link *link, struct parts *parts)
{
    struct bytes rest = parts_get(parts, link->listening);
    struct record record;
    if (!record_read(&rest, &record) || record.type != RECORD_FRAME)
        return;
    struct session *session =
        session_for(link, link->listening ? parts_get(parts, 0) : BYTES(""), record.frame);
    if (!session)
        return;
    if (record.frame.sequence != ++session->frames_received) {
        end_session(session, record.frame.sequence ? "a frame is missing" : "it ended the session");
        return;
    }
    if (session->frames_received == 1)
        session->fd = zmq_msg_get(&parts->messages[link->listening], ZMQ_SRCFD);
    session->silent_beats = 0;
    while (rest.len && session->state != SESSION_ENDED)
        if (!record_read(&rest, &record) || !take_record(session, &record))
            end_session(session, "it sent a record that cannot be read");
}

static void read_again(uv_idle_t *idle);

/* Returns whether it stopped early, to let timers and other sockets have their turn. */
static bool read_frames(struct link *link)
{
    SCOPED(parts) parts = {0};
    for (int frames = 0; frames < FRAMES_PER_TURN; frames++) {
        if (!socket_receive(&link->socket, &parts))
            return false;
        take_frame(link, &parts);
    }
    uv_idle_start(link->more_to_read, read_again);
    return true;
}

static void on_socket_ready(struct socket *socket)
{
    struct link *link = CONTAINER_OF(socket, link, socket);
    read_frames(link);
    if (!link->listening && !link->sessions.first)
        loop_defer(&link->flush);
}

static void read_again(uv_idle_t *idle)
{
    uv_idle_stop(idle);
    on_socket_ready(idle->data);
}

/* Returns the first session that could not be reached. */
static struct session *send_frames(struct link *link)
{
    LIST_EACH(session, &link->sessions, session, node) {
        if (session->out.len && !send_frame(link, session->route, buffer_bytes(&session->out)))
            return session;
        session->spoke |= session->out.len > 0;
        buffer_clear(&session->out);
    }
    return NULL;
}

static void flush(struct task *task)
{
    struct link *link = CONTAINER_OF(task, link, flush);
    free_sessions(&link->ended);
    struct session *unreachable = send_frames(link);
    if (unreachable)
        end_session(unreachable, "its connection is closed");

    /* With ZMQ_IMMEDIATE a socket can send exactly while it is connected. */
    if (!link->listening && !link->sessions.first && link->may_greet &&
        socket_can(&link->socket, ZMQ_POLLOUT)) {
        link->may_greet = false;
        start_session(link, BYTES(""), random_u64());
    }
    if (socket_can(&link->socket, ZMQ_POLLIN))
        uv_idle_start(link->more_to_read, read_again);
}

static struct session *session_on(struct link *link, int fd)
{
    LIST_EACH(session, &link->sessions, session, node)
        if (!link->listening || session->fd == fd)
            return session;
    return NULL;
}

/* The socket itself never tells of a death. Its monitor does so at once, by descriptor. */
static void on_disconnection(struct socket *monitor)
{
    struct link *link = CONTAINER_OF(monitor, link, monitor);
    SCOPED(parts) event = {0};
    while (socket_receive(monitor, &event)) {
        int32_t fd;
        memcpy(&fd, parts_get(&event, 0).data + sizeof(uint16_t), sizeof(fd));
        struct session *session = session_on(link, fd);
        while (read_frames(link)) /* its last words */
            continue;
        if (session)
            end_session(session, "its connection closed");
        link->may_greet = true;
        loop_defer(&link->flush);
    }
}

/* ZeroMQ does not reconnect after a refusal, and does not notice a cut cable. */
static void reconnect_if_lonely(struct link *link)
{
    struct session *session = LIST_HEAD_ITEM(&link->sessions, session, node);
    link->lonely_beats = session && session->state == SESSION_UP ? 0 : link->lonely_beats + 1;
    if (link->lonely_beats > SILENT_BEATS) {
        log_limited(LEVEL_WARN, "no answer from %s%s", link->endpoint,
                    is_tcp(link)
                        ? "; check the address, the server's key, and that this worker's key is listed"
                        : "");
        link->lonely_beats = 0;
        zmq_disconnect(link->socket.zmq, link->endpoint);
        zmq_connect(link->socket.zmq, link->endpoint);
    }
    link->may_greet = true;
    if (!session)
        loop_defer(&link->flush);
}

static void beat(struct timer *timer)
{
    struct link *link = CONTAINER_OF(timer, link, heartbeat);
    struct session *silent = NULL;
    LIST_EACH(session, &link->sessions, session, node) {
        if (++session->silent_beats > SILENT_BEATS)
            silent = session;
        else if (!session->spoke)
            start_frame(session);
        session->spoke = false;
    }
    if (silent)
        end_session(silent, "it has been silent for 5 s");
    if (!link->listening)
        reconnect_if_lonely(link);
    timer_start(timer, HEARTBEAT_MS);
}

static struct link *link_new(const char *endpoint, const struct link_options *options, bool listening)
{
    struct link *link = NEW(link);
    *link = (struct link){*options,
                          xstrdup(endpoint),
                          listening,
                          .may_greet = true,
                          .flush.run = flush,
                          .heartbeat.run = beat,
                          .more_to_read = xmalloc(sizeof(uv_idle_t))};
    uv_idle_init(uv_default_loop(), link->more_to_read);
    link->more_to_read->data = &link->socket;
    socket_open(&link->socket, listening ? ZMQ_ROUTER : ZMQ_DEALER, on_socket_ready);
    socket_set(&link->socket, ZMQ_IPV6, strchr(endpoint, '[') != NULL);

    SCOPED(buffer) address = {0};
    buffer_printf(&address, "inproc://monitor-%" PRIx64, random_u64());
    zmq_socket_monitor(link->socket.zmq, buffer_text(&address), ZMQ_EVENT_DISCONNECTED);
    socket_open(&link->monitor, ZMQ_PAIR, on_disconnection);
    zmq_connect(link->monitor.zmq, buffer_text(&address));
    on_disconnection(&link->monitor);

    timer_start(&link->heartbeat, HEARTBEAT_MS);
    loop_defer(&link->flush);
    return link;
}

DEFINE_CLEANUP(link);

struct link *link_listen(const char *endpoint, const struct link_options *options, struct error *err)
{
    AUTO(link) link = link_new(endpoint, options, true);
    socket_set(&link->socket, ZMQ_ROUTER_MANDATORY, 1);
    if (is_tcp(link) &&
        !curve_serve(&link->socket, &link->doorman, options->secret_key, options->client_keys, err))
        return NULL;
    if (zmq_bind(link->socket.zmq, endpoint) == 0)
        return TAKE(link);
    error_set(err, ERR_SYSTEM, "cannot listen on %s: %s", endpoint, zmq_strerror(errno));
    return NULL;
}

struct link *link_connect(const char *endpoint, const struct link_options *options, struct error *err)
{
    AUTO(link) link = link_new(endpoint, options, false);
    socket_set(&link->socket, ZMQ_IMMEDIATE, 1);
    socket_set(&link->socket, ZMQ_RECONNECT_IVL, 5);
    socket_set(&link->socket, ZMQ_RECONNECT_IVL_MAX, is_tcp(link) ? 1000 : 100);
    if (is_tcp(link) && !curve_join(&link->socket, options->secret_key, options->server_key, err))
        return NULL;
    if (zmq_connect(link->socket.zmq, endpoint) == 0)
        return TAKE(link);
    error_set(err, ERR_INVALID, "cannot connect to %s: %s", endpoint, zmq_strerror(errno));
    return NULL;
}

void link_free(struct link *link)
{
    if (!link)
        return;
    for (struct session *unreachable; (unreachable = send_frames(link));)
        buffer_clear(&unreachable->out);
    map_release(&link->by_route);
    free_sessions(&link->sessions);
    free_sessions(&link->ended);
    loop_cancel(&link->flush);
    timer_stop(&link->heartbeat);
    loop_close_and_free(link->more_to_read);
    zmq_socket_monitor(link->socket.zmq, NULL, 0);
    socket_close(&link->monitor);
    socket_close(&link->doorman.socket);
    socket_close(&link->socket);
    free(link->endpoint);
    free(link);
}
