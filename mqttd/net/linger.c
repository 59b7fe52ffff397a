#include "mqttd/net/linger.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/loop.h"

enum { SILENCE_MS = 5000, LONGEST_MS = 30000, MOST_LINGERING = 256 };

struct lingerer {
    uv_poll_t poll;
    struct timer timer;
    int64_t until;
    int fd;
};

static size_t lingering;

/* Returns whether more may come. */
static bool discard_input(int fd)
{
    static char ignored[16 * KIB];
    ssize_t len = recv(fd, ignored, sizeof(ignored), 0);
    return len > 0 || (len < 0 && errno == EAGAIN);
}

static void free_lingerer(uv_handle_t *poll)
{
    free(CONTAINER_OF(poll, lingerer, poll));
}

static void finish(struct timer *timer)
{
    struct lingerer *lingerer = CONTAINER_OF(timer, lingerer, timer);
    timer_stop(timer);
    uv_close((uv_handle_t *)&lingerer->poll, free_lingerer);
    close(lingerer->fd);
    lingering--;
}

static void on_input(uv_poll_t *poll, int status, int events)
{
    (void)events;
    struct lingerer *lingerer = CONTAINER_OF(poll, lingerer, poll);
    if (status < 0 || !discard_input(lingerer->fd))
        finish(&lingerer->timer);
    else if (clock_steady() + SILENCE_MS <= lingerer->until)
        timer_start(&lingerer->timer, SILENCE_MS);
}

void linger_and_close(int fd)
{
    if (!discard_input(fd) || lingering == MOST_LINGERING || shutdown(fd, SHUT_WR) != 0) {
        close(fd);
        return;
    }
    struct lingerer *lingerer = NEW(lingerer);
    *lingerer = (struct lingerer){.timer.run = finish, .until = clock_steady() + LONGEST_MS, .fd = fd};
    uv_poll_init(uv_default_loop(), &lingerer->poll, fd);
    uv_poll_start(&lingerer->poll, UV_READABLE, on_input);
    timer_start(&lingerer->timer, SILENCE_MS);
    lingering++;
}
