#include "proto/curve.h"

#include "common/file.h"
#include "common/log.h"

enum { KEY_SIZE = 32, KEY_TEXT_LEN = 40 };

/* Refuses everyone should the doorman be missing. The header hides it as a draft. */
enum { ZAP_ENFORCE_DOMAIN = 93 };

/* The parts of a ZAP request (ZeroMQ RFC 27). */
enum { ZAP_VERSION = 0, ZAP_REQUEST_ID = 1, ZAP_ADDRESS = 3, ZAP_CLIENT_KEY = 6 };

static bool check_key(const char *key, const char *what, struct error *err)
{
    uint8_t decoded[KEY_SIZE];
    return (key && strlen(key) == KEY_TEXT_LEN && zmq_z85_decode(decoded, key)) ||
           error_set(err, ERR_INVALID, "%s must be 40 characters of Z85, as `weir keygen` makes it", what);
}

const char *curve_read_key(struct arena *arena, const char *path, struct error *err)
{
    struct bytes text;
    if (!file_read(arena, path, &text, err))
        return NULL;
    const char *key = arena_copy(arena, bytes_trim(bytes_cut(&text, '\n'))).data;
    return check_key(key, arena_printf(arena, "the first line of %s", path), err) ? key : NULL;
}

static bool is_listed(const struct doorman *doorman, struct bytes key, struct bytes address)
{
    char text[KEY_TEXT_LEN + 1] = "";
    if (key.len == KEY_SIZE)
        zmq_z85_encode(text, (const uint8_t *)key.data, key.len);
    for (size_t i = 0; i < doorman->keys.count; i++)
        if (strcmp(doorman->keys.items[i], text) == 0)
            return true;
    log_limited(LEVEL_WARN, "refused a worker at %.*s: its key %s is not in listeners.workers.keys",
                SHOW(address), text);
    return false;
}

static void answer_requests(struct socket *socket)
{
    SCOPED(parts) request = {0};
    while (socket_receive(socket, &request)) {
        bool listed = is_listed(CONTAINER_OF(socket, doorman, socket), parts_get(&request, ZAP_CLIENT_KEY),
                                parts_get(&request, ZAP_ADDRESS));
        struct bytes reply[] = {parts_get(&request, ZAP_VERSION),
                                parts_get(&request, ZAP_REQUEST_ID),
                                listed ? BYTES("200") : BYTES("400"),
                                BYTES(""),
                                BYTES(""),
                                BYTES("")};
        socket_send(socket, reply, ARRAY_LEN(reply));
    }
}

bool curve_serve(struct socket *socket, struct doorman *doorman, const char *secret_key,
                 struct texts client_keys, struct error *err)
{
    if (!check_key(secret_key, "the secret key", err))
        return false;
    for (size_t i = 0; i < client_keys.count; i++)
        if (!check_key(client_keys.items[i], "a worker's key", err))
            return false;

    doorman->keys = client_keys;
    socket_open(&doorman->socket, ZMQ_REP, answer_requests);
    if (zmq_bind(doorman->socket.zmq, "inproc://zeromq.zap.01") != 0)
        return error_set(err, ERR_SYSTEM, "cannot check workers' keys: %s", zmq_strerror(errno));
    answer_requests(&doorman->socket);

    socket_set(socket, ZMQ_CURVE_SERVER, 1);
    socket_set(socket, ZAP_ENFORCE_DOMAIN, 1);
    zmq_setsockopt(socket->zmq, ZMQ_ZAP_DOMAIN, "weir", strlen("weir"));
    zmq_setsockopt(socket->zmq, ZMQ_CURVE_SECRETKEY, secret_key, KEY_TEXT_LEN + 1);
    return true;
}

bool curve_join(struct socket *socket, const char *secret_key, const char *server_key, struct error *err)
{
    char public_key[KEY_TEXT_LEN + 1];
    if (!check_key(secret_key, "the secret key", err) || !check_key(server_key, "the server's key", err))
        return false;
    zmq_curve_public(public_key, secret_key);
    zmq_setsockopt(socket->zmq, ZMQ_CURVE_SERVERKEY, server_key, KEY_TEXT_LEN + 1);
    zmq_setsockopt(socket->zmq, ZMQ_CURVE_PUBLICKEY, public_key, KEY_TEXT_LEN + 1);
    zmq_setsockopt(socket->zmq, ZMQ_CURVE_SECRETKEY, secret_key, KEY_TEXT_LEN + 1);
    return true;
}
