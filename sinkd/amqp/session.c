#include "sinkd/amqp/session.h"

#include <endian.h>

enum {
    CHANNEL = 1,
    FRAME_MAX = 128 * KIB,
    METHOD_MAX_LEN = 32 * KIB, /* the longest that is sent holds the password */
    BODY_MAX_LEN = 512 * MIB,  /* no RabbitMQ takes more */
    PULSES_PER_HEARTBEAT = 2,
};

struct __attribute__((packed)) frame_head {
    uint8_t type;
    uint16_t channel;
    uint32_t len;
};

enum { FRAME_OVERHEAD = sizeof(struct frame_head) + 1 };

struct __attribute__((packed)) content_head {
    uint16_t class, weight;
    uint64_t body_len;
};

#define BYTES_OF(object) ((struct bytes){(const char *)&(object), sizeof(object)})

static void send_frame(struct session *session, uint8_t type, uint16_t channel, struct bytes head,
                       struct bytes rest)
{
    struct buffer *out = channel_output(session->channel);
    struct frame_head frame = {type, htobe16(channel), htobe32((uint32_t)(head.len + rest.len))};
    buffer_add(out, BYTES_OF(frame));
    buffer_add(out, head);
    buffer_add(out, rest);
    buffer_add_char(out, (char)AMQP_FRAME_END);
}

/* The option tables bound all that is encoded, so the room is enough. */
static struct bytes encoded(const char *room, int len)
{
    if (len < 0)
        abort();
    return (struct bytes){room, (size_t)len};
}

void session_send(struct session *session, amqp_method_number_t id, void *method)
{
    char room[METHOD_MAX_LEN];
    uint32_t head = htobe32(id);
    send_frame(session, AMQP_FRAME_METHOD, id >> 16 == AMQP_CONNECTION_CLASS ? 0 : CHANNEL, BYTES_OF(head),
               encoded(room, amqp_encode_method(id, method, (amqp_bytes_t){sizeof(room), room})));
}

void session_send_content(struct session *session, amqp_basic_properties_t *properties, struct bytes body)
{
    char room[METHOD_MAX_LEN];
    struct content_head head = {htobe16(AMQP_BASIC_CLASS), 0, htobe64(body.len)};
    int len = amqp_encode_properties(AMQP_BASIC_CLASS, properties, (amqp_bytes_t){sizeof(room), room});
    send_frame(session, AMQP_FRAME_HEADER, CHANNEL, BYTES_OF(head), encoded(room, len));
    for (size_t most = session->frame_max - FRAME_OVERHEAD; body.len; body = bytes_skip(body, most))
        send_frame(session, AMQP_FRAME_BODY, CHANNEL, bytes_head(body, most), BYTES(""));
}

/* False, for "it is closed". */
static bool lose(struct session *session, int code, struct bytes reason)
{
    struct error copy;
    error_set(&copy, ERR_UNAVAILABLE, "%.*s", SHOW(reason));
    session->handlers->lost(session, code, copy.message);
    return false;
}

static bool refuse_frame(struct session *session)
{
    return lose(session, 0, BYTES("the server does not answer in AMQP 0-9-1"));
}

static void log_in(struct session *session)
{
#define FLAG(name)                                         \
    {                                                      \
        to_amqp(BYTES(name)),                              \
        {                                                  \
            AMQP_FIELD_KIND_BOOLEAN, .value.boolean = true \
        }                                                  \
    }
    amqp_table_entry_t capabilities[] = {FLAG("authentication_failure_close"), FLAG("connection.blocked"),
                                         FLAG("consumer_cancel_notify")};
    amqp_table_entry_t about[] = {
        {to_amqp(BYTES("product")), {AMQP_FIELD_KIND_UTF8, .value.bytes = to_amqp(BYTES("Weir"))}},
        {to_amqp(BYTES("capabilities")),
         {AMQP_FIELD_KIND_TABLE, .value.table = {ARRAY_LEN(capabilities), capabilities}}},
    };
    const struct rabbitmq_config *config = session->server->config;
    SCOPED(buffer) login = {0};
    buffer_printf(&login, "%c%s%c%s", 0, config->username, 0, config->password);
    session_send(session, AMQP_CONNECTION_START_OK_METHOD,
                 &(amqp_connection_start_ok_t){{ARRAY_LEN(about), about},
                                               to_amqp(BYTES("PLAIN")),
                                               to_amqp(buffer_bytes(&login)),
                                               to_amqp(BYTES("en_US"))});
}

static void on_pulse(struct timer *timer)
{
    struct session *session = CONTAINER_OF(timer, session, pulse);
    if (!session->is_paused && ++session->silent_pulses > 2 * PULSES_PER_HEARTBEAT) {
        lose(session, 0, BYTES("the server has missed two heartbeats"));
        return;
    }
    send_frame(session, AMQP_FRAME_HEARTBEAT, 0, BYTES(""), BYTES(""));
    timer_start(timer, session->server->config->heartbeat.ms / PULSES_PER_HEARTBEAT);
}

static void tune(struct session *session, const amqp_connection_tune_t *offer)
{
    const struct rabbitmq_config *config = session->server->config;
    if (offer->frame_max >= AMQP_FRAME_MIN_SIZE)
        session->frame_max = MIN(offer->frame_max, FRAME_MAX);
    session_send(session, AMQP_CONNECTION_TUNE_OK_METHOD,
                 &(amqp_connection_tune_ok_t){CHANNEL, (uint32_t)session->frame_max,
                                              (uint16_t)(config->heartbeat.ms / 1000)});
    session_send(session, AMQP_CONNECTION_OPEN_METHOD,
                 &(amqp_connection_open_t){to_amqp(bytes_of(config->virtual_host)), to_amqp(BYTES(""))});
    on_pulse(&session->pulse);
}

static bool on_event(struct session *session, const struct amqp_event *event)
{
    const amqp_connection_close_t *end = event->method;
    const amqp_channel_close_t *refusal = event->method;
    switch (event->id) {
    case AMQP_CONNECTION_START_METHOD:
        log_in(session);
        return true;
    case AMQP_CONNECTION_TUNE_METHOD:
        tune(session, event->method);
        return true;
    case AMQP_CONNECTION_OPEN_OK_METHOD:
        session_send(session, AMQP_CHANNEL_OPEN_METHOD, &(amqp_channel_open_t){to_amqp(BYTES(""))});
        return true;
    case AMQP_CONNECTION_BLOCKED_METHOD:
        error_set(&session->overdue, ERR_UNAVAILABLE, "the server blocks publishers: %.*s",
                  SHOW(from_amqp(((const amqp_connection_blocked_t *)event->method)->reason)));
        return true;
    case AMQP_CONNECTION_CLOSE_METHOD:
        return lose(session, end->reply_code, from_amqp(end->reply_text));
    case AMQP_CHANNEL_CLOSE_METHOD:
        return lose(session, refusal->reply_code, from_amqp(refusal->reply_text));
    default:
        return session->handlers->event(session, event);
    }
}

static bool finish_event(struct session *session)
{
    struct amqp_event event = session->event;
    event.body = buffer_bytes(&session->body);
    session->event = (struct amqp_event){0};
    if (!on_event(session, &event))
        return false;
    buffer_clear(&session->body);
    recycle_amqp_pool(&session->pool);
    return true;
}

/* What is decoded points into this copy, and must outlast the frame. */
static amqp_bytes_t pooled(struct session *session, struct bytes b)
{
    void *copy = amqp_pool_alloc(&session->pool, b.len + 1);
    if (!copy)
        abort(); /* out of memory */
    return (amqp_bytes_t){b.len, memcpy(copy, b.data, b.len)};
}

/* Takes a header off the front. */
static bool take(struct bytes *rest, void *head, size_t size)
{
    if (rest->len < size)
        return false;
    memcpy(head, rest->data, size);
    *rest = bytes_skip(*rest, size);
    return true;
}

static bool on_method(struct session *session, struct bytes payload)
{
    struct amqp_event *event = &session->event;
    uint32_t id;
    if (event->id || !take(&payload, &id, sizeof(id)) ||
        amqp_decode_method(event->id = be32toh(id), &session->pool, pooled(session, payload), &event->method))
        return refuse_frame(session);
    return amqp_method_has_content(event->id) || finish_event(session);
}

static bool on_content_head(struct session *session, struct bytes payload)
{
    struct content_head head;
    if (!session->event.id || session->event.properties || !take(&payload, &head, sizeof(head)) ||
        (session->body_len = be64toh(head.body_len)) > BODY_MAX_LEN ||
        amqp_decode_properties(AMQP_BASIC_CLASS, &session->pool, pooled(session, payload),
                               (void **)&session->event.properties))
        return refuse_frame(session);
    return session->body_len || finish_event(session);
}

static bool on_frame(struct session *session, uint8_t type, struct bytes payload)
{
    switch (type) {
    case AMQP_FRAME_METHOD:
        return on_method(session, payload);
    case AMQP_FRAME_HEADER:
        return on_content_head(session, payload);
    case AMQP_FRAME_BODY:
        if (!session->event.properties)
            return refuse_frame(session);
        buffer_add(&session->body, payload);
        return session->body.len < session->body_len || finish_event(session);
    default:
        return type == AMQP_FRAME_HEARTBEAT || refuse_frame(session);
    }
}

static void on_data(void *context, struct bytes data)
{
    struct session *session = context;
    session->silent_pulses = 0;
    buffer_add(&session->input, data);
    struct bytes rest = buffer_bytes(&session->input), frame = rest;
    for (struct frame_head head; take(&frame, &head, sizeof(head)); frame = rest) {
        size_t len = be32toh(head.len);
        if (len <= FRAME_MAX && frame.len <= len)
            break;
        if (len > FRAME_MAX ? !refuse_frame(session) : !on_frame(session, head.type, bytes_head(frame, len)))
            return;
        rest = bytes_skip(frame, len + 1);
    }
    buffer_drop(&session->input, session->input.len - rest.len);
}

static void on_lost(void *session, const char *reason)
{
    lose(session, 0, bytes_of(reason));
}

static void on_deadline(struct timer *timer)
{
    struct session *session = CONTAINER_OF(timer, session, deadline);
    lose(session, 0, bytes_of(session->overdue.message));
}

void session_expect(struct session *session, struct duration within, const char *reason)
{
    error_set(&session->overdue, ERR_UNAVAILABLE, "%s", reason);
    timer_start(&session->deadline, within.ms);
}

void session_relax(struct session *session)
{
    timer_stop(&session->deadline);
}

void session_pause(struct session *session, bool is_paused)
{
    if (session->channel && session->is_paused != is_paused)
        channel_pause(session->channel, session->is_paused = is_paused);
}

bool session_open(struct session *session, const struct amqp_server *server,
                  const struct session_handlers *handlers, struct error *err)
{
    static const struct stream_handlers ours = {on_data, on_lost};
    *session = (struct session){server,
                                handlers,
                                channel_open(server->endpoint, &server->config->ssl, &ours, session, err),
                                .frame_max = FRAME_MAX,
                                .deadline.run = on_deadline,
                                .pulse.run = on_pulse};
    if (!session->channel)
        return false;
    init_amqp_pool(&session->pool, 4 * KIB);
    buffer_add(channel_output(session->channel), BYTES("AMQP\0\0\x09\x01"));
    session_expect(session, server->config->timeout, "no connection within timeout");
    return true;
}

void session_close(struct session *session)
{
    timer_stop(&session->deadline);
    timer_stop(&session->pulse);
    channel_free(session->channel);
    buffer_release(&session->input);
    buffer_release(&session->body);
    empty_amqp_pool(&session->pool);
    *session = (struct session){0};
}
