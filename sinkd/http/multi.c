#include "sinkd/http/multi.h"

#include <unistd.h>

#include "common/log.h"
#include "common/loop.h"
#include "common/vector.h"

struct multi {
    CURLM *handle;
    void (*done)(CURL *easy, CURLcode result);
    struct task now;
    struct timer later;
};

/* libcurl asks to stop watching a connection after each request, and to start again for the next. To save
 * those system calls a connection stays watched until it is closed, or stirs while nobody wants it. */
struct watch {
    uv_poll_t poll;
    struct multi *multi;
    curl_socket_t fd;
    bool is_connection; /* and not the resolver's socket, of whose closing nothing tells */
    int wanted, watching;
};

static VECTOR(struct watch *) watches; /* by descriptor */

static void advance(struct multi *multi, curl_socket_t fd, int events)
{
    int count;
    curl_multi_socket_action(multi->handle, fd, events, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(multi->handle, &count));) {
        CURL *easy = message->easy_handle;
        CURLcode result = message->data.result;
        curl_multi_remove_handle(multi->handle, easy);
        multi->done(easy, result);
    }
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
    struct watch *watch = CONTAINER_OF(poll, watch, poll);
    if (!watch->wanted) {
        uv_poll_stop(poll);
        watch->watching = 0;
        return;
    }
    if (status < 0) { /* libuv has stopped it, and libcurl finds out which error it is by trying */
        events = watch->wanted;
        uv_poll_start(poll, events, on_ready);
    }
    advance(watch->multi, watch->fd,
            (events & UV_READABLE ? CURL_CSELECT_IN : 0) | (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static struct watch *watch_find(curl_socket_t fd)
{
    return (size_t)fd < watches.count ? watches.items[fd] : NULL;
}

static struct watch *watch_new(struct multi *multi, curl_socket_t fd)
{
    struct watch *watch = NEW(watch);
    *watch = (struct watch){.multi = multi, .fd = fd};
    if (uv_poll_init(uv_default_loop(), &watch->poll, fd) != 0)
        log_fatal("cannot watch a socket of libcurl's");
    while (watches.count <= (size_t)fd)
        VECTOR_ADD(&watches, NULL);
    return watches.items[fd] = watch;
}

static void on_watch_closed(uv_handle_t *handle)
{
    free(CONTAINER_OF(handle, watch, poll));
}

static void watch_free(struct watch *watch)
{
    if (!watch)
        return;
    watches.items[watch->fd] = NULL;
    uv_close((uv_handle_t *)&watch->poll, on_watch_closed);
}

static int on_socket_opened(void *multi, curl_socket_t fd, curlsocktype purpose)
{
    (void)purpose;
    watch_new(multi, fd)->is_connection = true;
    return CURL_SOCKOPT_OK;
}

static int close_socket(void *unused, curl_socket_t fd)
{
    (void)unused;
    watch_free(watch_find(fd));
    return close(fd);
}

static int on_interest(CURL *easy, curl_socket_t fd, int what, void *multi, void *unused)
{
    (void)easy, (void)unused;
    struct watch *watch = watch_find(fd);
    if (what == CURL_POLL_REMOVE) {
        if (watch && watch->is_connection)
            watch->wanted = 0;
        else
            watch_free(watch);
        return 0;
    }
    if (!watch)
        watch = watch_new(multi, fd);
    watch->wanted = (what & CURL_POLL_IN ? UV_READABLE : 0) | (what & CURL_POLL_OUT ? UV_WRITABLE : 0);
    if (watch->watching != watch->wanted)
        uv_poll_start(&watch->poll, watch->watching = watch->wanted, on_ready);
    return 0;
}

static void run_now(struct task *task)
{
    advance(CONTAINER_OF(task, multi, now), CURL_SOCKET_TIMEOUT, 0);
}

static void run_later(struct timer *timer)
{
    advance(CONTAINER_OF(timer, multi, later), CURL_SOCKET_TIMEOUT, 0);
}

/* A deadline that is withdrawn is left to fire, which does no harm. */
static int on_deadline(CURLM *handle, long ms, void *context)
{
    (void)handle;
    struct multi *multi = context;
    if (ms == 0)
        loop_defer(&multi->now);
    else if (ms > 0)
        timer_start(&multi->later, ms);
    return 0;
}

struct multi *multi_new(size_t kept_connections, void (*done)(CURL *easy, CURLcode result))
{
    static bool initialised;
    if (!initialised && curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
        log_fatal("cannot initialise libcurl");
    initialised = true;

    struct multi *multi = NEW(multi);
    *multi = (struct multi){curl_multi_init(), done, .now.run = run_now, .later.run = run_later};
    curl_multi_setopt(multi->handle, CURLMOPT_SOCKETFUNCTION, on_interest);
    curl_multi_setopt(multi->handle, CURLMOPT_SOCKETDATA, multi);
    curl_multi_setopt(multi->handle, CURLMOPT_TIMERFUNCTION, on_deadline);
    curl_multi_setopt(multi->handle, CURLMOPT_TIMERDATA, multi);
    curl_multi_setopt(multi->handle, CURLMOPT_MAXCONNECTS, (long)kept_connections);
    curl_multi_setopt(multi->handle, CURLMOPT_PIPELINING, CURLPIPE_NOTHING);
    return multi;
}

void multi_free(struct multi *multi)
{
    curl_multi_cleanup(multi->handle);
    loop_cancel(&multi->now);
    timer_stop(&multi->later);
    free(multi);
}

CURL *multi_new_handle(struct multi *multi)
{
    CURL *easy = curl_easy_init();
    curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, on_socket_opened);
    curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, multi);
    curl_easy_setopt(easy, CURLOPT_CLOSESOCKETFUNCTION, close_socket);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT,
                     1L); /* or a timeout would wait here for the resolver's thread */
    return easy;
}

void multi_start(struct multi *multi, CURL *easy)
{
    if (curl_multi_add_handle(multi->handle, easy) != CURLM_OK)
        log_fatal("libcurl cannot start a transfer");
}
