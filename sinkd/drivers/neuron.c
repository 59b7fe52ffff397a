/* neuron: JSON messages to and from the Neuron gateway, on nng's PAIR v0.
 *
 * Neuron takes one peer at a time, so all connectors with the same URL share a socket. */
#include "proto/kinds/neuron.h"

#include <nng/nng.h>
#include <nng/protocol/pair0/pair.h>
#include <pthread.h>
#include <stdatomic.h>

#include "common/map.h"
#include "sinkd/blocking.h"
#include "sinkd/driver.h"

enum { THREADS = 64, SEND_TIMEOUT_MS = 5000, LARGEST_MESSAGE = 16 * MIB };

struct gateway {
    struct bytes url;
    size_t users;
    nng_socket socket;
    struct job closing;

    atomic_int pipes;
    pthread_mutex_t dialling;
    nng_dialer dialer;
};

/* A batch, or a probe. */
struct sending {
    struct job job;
    struct gateway *gateway;
    struct batch *batch;
    struct probe *probe;
    struct error err;
    size_t count, sent;
    const struct row *rows[];
};

static struct map gateways;

static void run(struct job *job)
{
    static struct blocking *pool;
    if (!pool)
        pool = blocking_new(THREADS, NULL);
    blocking_run(pool, job);
}

static void count_pipe(nng_pipe pipe, nng_pipe_ev event, void *context)
{
    (void)pipe;
    ((struct gateway *)context)->pipes += event == NNG_PIPE_EV_ADD_PRE ? 1 : -1;
}

/* nng would dial again by itself, but only a dial that waits tells why it failed. */
static bool connect_gateway(struct gateway *gateway, struct error *err)
{
    int fault = 0;
    pthread_mutex_lock(&gateway->dialling);
    if (gateway->pipes <= 0) {
        nng_dialer_close(gateway->dialer);
        fault = nng_dial(gateway->socket, gateway->url.data, &gateway->dialer, 0);
    }
    pthread_mutex_unlock(&gateway->dialling);
    return !fault || error_set(err, ERR_UNAVAILABLE, "cannot connect to %s: %s", gateway->url.data,
                               nng_strerror(fault));
}

/* A stream sink's row has a message on each line. */
static bool send_row(struct gateway *gateway, const struct row *row, struct error *err)
{
    for (struct bytes rest = row->body; rest.len;) {
        struct bytes message = row->message.flags & ROW_RENDERED ? bytes_cut(&rest, '\n') : rest;
        int fault = nng_send(gateway->socket, (void *)message.data, message.len, 0);
        if (fault)
            return error_set(err, ERR_UNAVAILABLE, "cannot send to %s: %s", gateway->url.data,
                             nng_strerror(fault));
        if (!(row->message.flags & ROW_RENDERED))
            break;
    }
    return true;
}

static void send_rows(struct job *job, void **session)
{
    (void)session;
    struct sending *sending = CONTAINER_OF(job, sending, job);
    if (!connect_gateway(sending->gateway, &sending->err))
        return;
    while (sending->sent < sending->count &&
           send_row(sending->gateway, sending->rows[sending->sent], &sending->err))
        sending->sent++;
}

static void end_sending(struct job *job)
{
    struct sending *sending = CONTAINER_OF(job, sending, job);
    const char *failure = sending->err.code ? sending->err.message : NULL;
    /* When a send fails, the one before it may still have been on its way. */
    for (size_t i = 0; failure && i + 1 < sending->sent; i++)
        batch_mark(sending->batch, i, VERDICT_DELIVERED, NULL);
    if (sending->batch)
        batch_end(sending->batch, failure ? VERDICT_UNAVAILABLE : VERDICT_DELIVERED, failure);
    else
        probe_end(sending->probe, failure);
    free(sending);
}

static void start_sending(struct gateway *gateway, struct batch *batch, struct probe *probe)
{
    size_t count = batch ? batch->count : 0;
    struct sending *sending = xmalloc(sizeof(*sending) + count * sizeof(struct row *));
    *sending = (struct sending){{send_rows, end_sending}, gateway, batch, probe, .count = count};
    for (size_t i = 0; i < count; i++)
        sending->rows[i] = batch_row(batch, i);
    run(&sending->job);
}

static void neuron_write(void *connector, struct batch *batch)
{
    start_sending(connector, batch, NULL);
}

static void neuron_probe(void *connector, const void *action, struct probe *probe)
{
    (void)action;
    start_sending(connector, NULL, probe);
}

static void *neuron_open(const void *config, struct setup *setup, struct error *err)
{
    (void)setup;
    struct bytes url = bytes_of(((const struct neuron_config *)config)->url);
    struct gateway *gateway = MAP_GET(&gateways, url, gateway, url);
    if (gateway) {
        gateway->users++;
        return gateway;
    }
    nng_socket socket;
    int fault = nng_pair0_open(&socket);
    if (fault) {
        error_set(err, ERR_SYSTEM, "cannot open a socket: %s", nng_strerror(fault));
        return NULL;
    }
    gateway = NEW(gateway);
    *gateway = (struct gateway){bytes_copy(url), 1, socket, .dialling = PTHREAD_MUTEX_INITIALIZER};
    nng_socket_set_ms(socket, NNG_OPT_SENDTIMEO, SEND_TIMEOUT_MS);
    nng_socket_set_size(socket, NNG_OPT_RECVMAXSZ, LARGEST_MESSAGE);
    nng_pipe_notify(socket, NNG_PIPE_EV_ADD_PRE, count_pipe, gateway);
    nng_pipe_notify(socket, NNG_PIPE_EV_REM_POST, count_pipe, gateway);
    map_add(&gateways, &gateway->url);
    return gateway;
}

static const void *neuron_prepare(void *connector, const void *parameters, struct setup *setup,
                                  struct error *err)
{
    (void)parameters, (void)setup, (void)err;
    return connector;
}

static void close_socket(struct job *job, void **session)
{
    (void)session;
    nng_close(CONTAINER_OF(job, gateway, closing)->socket);
}

static void free_gateway(struct job *job)
{
    struct gateway *gateway = CONTAINER_OF(job, gateway, closing);
    bytes_free(gateway->url);
    free(gateway);
}

static void neuron_close(void *connector)
{
    struct gateway *gateway = connector;
    if (--gateway->users)
        return;
    map_remove(&gateways, &gateway->url);
    gateway->closing = (struct job){close_socket, free_gateway};
    run(&gateway->closing);
}

const struct driver neuron_driver = {neuron_open, neuron_prepare, neuron_write, neuron_probe, neuron_close};
