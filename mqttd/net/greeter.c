#include "mqttd/net/greeter.h"

#include <sys/resource.h>

#include "common/clock.h"
#include "mqttd/net/handshake.h"

enum {
    SEATS = 512,
    PATIENCE_MS = 10000,
    SEAT_PATIENCE_MS = 2000, /* while others wait for one */
    SWEEP_MS = 250,
    NICENESS = 5,
};

/* A guest costs next to nothing until it has sent something and has been given a seat. */
struct guest {
    struct handshake handshake;
    enum progress progress;
    uv_poll_t poll;
    int64_t came, sat;
    struct node node;   /* in .arriving, `present` or .leaving */
    struct list *place; /* `waiting`, `seated` or NULL */
    struct node place_node;
};

static struct {
    uv_mutex_t lock;
    struct list arriving, leaving;
    _Atomic bool stopping;
} shared;

/* The loop's. */
static accept_fn *on_accept;
static uv_async_t departures;
static uv_thread_t thread;

/* The greeter's. */
static uv_loop_t loop;
static uv_async_t arrivals;
static uv_timer_t sweeper;
static struct list present, waiting, seated; /* each oldest first */
static int free_seats = SEATS;

static void pass(struct guest *guest, struct list *to, uv_async_t *bell)
{
    uv_mutex_lock(&shared.lock);
    list_append(to, &guest->node);
    uv_mutex_unlock(&shared.lock);
    uv_async_send(bell);
}

static struct list take_all(struct list *from)
{
    uv_mutex_lock(&shared.lock);
    struct list taken = *from;
    *from = (struct list){0};
    uv_mutex_unlock(&shared.lock);
    return taken;
}

static void move_to(struct guest *guest, struct list *place)
{
    if (guest->place)
        list_remove(guest->place, &guest->place_node);
    if (place)
        list_append(place, &guest->place_node);
    free_seats += (guest->place == &seated) - (place == &seated);
    guest->place = place;
}

static void hand_back(uv_handle_t *poll)
{
    pass(CONTAINER_OF(poll, guest, poll), &shared.leaving, &departures);
}

static void dismiss(struct guest *guest)
{
    move_to(guest, NULL);
    list_remove(&present, &guest->node);
    uv_close((uv_handle_t *)&guest->poll, hand_back);
}

static void on_ready(uv_poll_t *poll, int status, int events);

static void serve(struct guest *guest)
{
    guest->progress = handshake_advance(&guest->handshake);
    if (guest->progress == HANDSHAKE_DONE || guest->progress == HANDSHAKE_FAILED)
        dismiss(guest);
    else
        uv_poll_start(&guest->poll, guest->progress == HANDSHAKE_READS ? UV_READABLE : UV_WRITABLE, on_ready);
}

static void seat_next(void)
{
    struct guest *guest = LIST_HEAD_ITEM(&waiting, guest, place_node);
    move_to(guest, &seated);
    guest->sat = clock_steady();
    uv_poll_start(&guest->poll, UV_READABLE, on_ready);
}

static void fill_seats(void)
{
    while (free_seats && waiting.first)
        seat_next();
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    (void)status, (void)events;
    struct guest *guest = CONTAINER_OF(poll, guest, poll);
    if (guest->place == &seated) {
        serve(guest);
    } else {
        uv_poll_stop(poll);
        move_to(guest, &waiting);
    }
    fill_seats();
}

static void turn_out(struct guest *guest)
{
    guest->handshake.failure = "its handshake took too long";
    dismiss(guest);
}

static void sweep(uv_timer_t *timer)
{
    int64_t now = clock_steady();
    LIST_EACH(guest, &present, guest, node) {
        if (now - guest->came < PATIENCE_MS)
            break;
        turn_out(guest);
    }
    fill_seats();
    LIST_EACH(guest, &seated, guest, place_node) {
        if (!waiting.first || now - guest->sat < SEAT_PATIENCE_MS)
            break;
        serve(guest); /* the delay may have been this thread's */
        if (guest->place)
            turn_out(guest);
        fill_seats();
    }
    if (!present.first)
        uv_timer_stop(timer);
}

static void receive_guests(uv_async_t *bell)
{
    bool stopping = shared.stopping; /* asked first, since none arrives after it */
    struct list arrived = take_all(&shared.arriving);
    LIST_EACH(guest, &arrived, guest, node) {
        list_append(&present, &guest->node);
        uv_poll_init(&loop, &guest->poll, guest->handshake.stream->fd);
        uv_poll_start(&guest->poll, UV_READABLE, on_ready);
    }
    if (stopping) {
        LIST_EACH(guest, &present, guest, node)
            dismiss(guest);
        uv_close((uv_handle_t *)&sweeper, NULL);
        uv_close((uv_handle_t *)bell, NULL);
    } else if (!uv_is_active((uv_handle_t *)&sweeper)) {
        uv_timer_start(&sweeper, sweep, SWEEP_MS, SWEEP_MS);
    }
}

static void run_greeter(void *unused)
{
    (void)unused;
    setpriority(PRIO_PROCESS, 0,
                getpriority(PRIO_PROCESS, 0) + NICENESS); /* on Linux, of this thread alone */
    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);
}

static void see_guests_off(uv_async_t *bell)
{
    (void)bell;
    struct list left = take_all(&shared.leaving);
    LIST_EACH(guest, &left, guest, node) {
        struct handshake *handshake = &guest->handshake;
        handshake->listener->connections--;
        if (guest->progress == HANDSHAKE_DONE && !shared.stopping) {
            struct stream *stream = TAKE(handshake->stream);
            stream_adopt(stream);
            on_accept(handshake->listener, stream->fd, handshake->remote);
        } else if (handshake->failure) {
            log_limited(LEVEL_INFO, "refused a client at %s on listeners.%s: %s",
                        remote_text(&handshake->remote).text, handshake->listener->name, handshake->failure);
        }
        handshake_release(handshake);
        free(guest);
    }
}

void greeter_add(struct listener *listener, int fd, struct remote remote)
{
    struct guest *guest = NEW(guest);
    guest->handshake = handshake_of(listener, fd, remote);
    guest->progress = HANDSHAKE_READS;
    guest->came = clock_steady();
    listener->connections++;
    pass(guest, &shared.arriving, &arrivals);
}

void greeter_start(accept_fn *accept)
{
    if (on_accept)
        return;
    on_accept = accept;
    if (uv_mutex_init(&shared.lock) || uv_loop_init(&loop) || uv_timer_init(&loop, &sweeper) ||
        uv_async_init(&loop, &arrivals, receive_guests) ||
        uv_async_init(uv_default_loop(), &departures, see_guests_off) ||
        uv_thread_create(&thread, run_greeter, NULL))
        log_fatal("cannot start the thread for handshakes");
}

void greeter_stop(void)
{
    if (!on_accept)
        return;
    shared.stopping = true;
    uv_async_send(&arrivals);
    uv_thread_join(&thread);
    see_guests_off(&departures);
}
