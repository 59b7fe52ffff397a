#include "ctl/supervisor.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"
#include "common/vector.h"
#include "ctl/child.h"

enum { STOP_DEADLINE_MS = 5000 }; /* for each daemon; being killed loses nothing that was acknowledged */

/* In the order of stopping: first what takes work in, last what carries it out. */
static const struct daemon_row {
    const char *name;
    bool sees_api_key, is_worker;
} daemons[] = {
    {"apid", .sees_api_key = true},
    {"mqttd"},
    {"ruled"},
    {"sinkd", .is_worker = true},
};

struct supervisor {
    VECTOR(struct child) children;
    int signals, notices;
    bool announced, stopping;
    const char *config, *to_apply;
    pid_t applier; /* 0 unless the file is being applied */
    int exit_status;
};

static int open_signals(void)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGCHLD);
    sigaddset(&wanted, SIGHUP);
    sigaddset(&wanted, SIGINT);
    sigaddset(&wanted, SIGTERM);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    signal(SIGCHLD, SIG_DFL); /* were it inherited as ignored, there would be no child to wait for */
    signal(SIGHUP, SIG_IGN);  /* for a daemon that does not handle it yet; blocked, it still arrives here */
    int fd = signalfd(-1, &wanted, SFD_CLOEXEC | SFD_NONBLOCK);
    if (fd < 0)
        log_fatal("cannot watch for signals: %s", strerror(errno));
    return fd;
}

/* The socket on which daemons say that they are ready, as they would to systemd. The kernel names it. */
static int open_notices(void)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    socklen_t size = sizeof address;
    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)) < 0 ||
        bind(fd, (struct sockaddr *)&address, sizeof address.sun_family) < 0 ||
        getsockname(fd, (struct sockaddr *)&address, &size) < 0)
        log_fatal("cannot open a socket for the daemons' notices: %s", strerror(errno));
    address.sun_path[0] = '@';
    setenv("NOTIFY_SOCKET", address.sun_path, true);
    return fd;
}

static struct child *find_child(struct supervisor *supervisor, pid_t pid)
{
    VECTOR_EACH(child, &supervisor->children)
        if (pid && child->pid == pid)
            return child;
    return NULL;
}

static void read_notices(struct supervisor *supervisor)
{
    for (;;) {
        char text[256];
        union {
            struct cmsghdr header;
            char room[CMSG_SPACE(sizeof(struct ucred))];
        } control = {0};
        struct msghdr notice = {.msg_iov = &(struct iovec){text, sizeof text},
                                .msg_iovlen = 1,
                                .msg_control = &control,
                                .msg_controllen = sizeof control};
        ssize_t len = recvmsg(supervisor->notices, &notice, 0);
        if (len < 0)
            return;
        struct ucred sender;
        memcpy(&sender, CMSG_DATA(&control.header), sizeof sender);
        struct child *child = find_child(supervisor, sender.pid);
        if (child && bytes_contain((struct bytes){text, len}, BYTES("READY=1")))
            child_became_ready(child);
    }
}

static void handle_end(struct supervisor *supervisor, struct child *child, int status)
{
    /* A daemon that is told to stop before it handles signals dies of the signal. */
    bool as_asked =
        supervisor->stopping && (status == 0 || (WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM));
    bool cannot_start = !supervisor->stopping && !child->was_ever_ready;
    if (!as_asked)
        child_report_end(child, status);
    if (cannot_start) {
        log_error("%s could not start, so Weir stops", child->daemon);
        supervisor->stopping = true;
    }
    if (supervisor->stopping && !as_asked)
        supervisor->exit_status = EXIT_FAILURE;
    child_ended(child);
}

static void handle_applied(struct supervisor *supervisor, int status)
{
    supervisor->applier = 0;
    if (supervisor->stopping)
        return;
    if (status == 0) {
        log_info("applied %s", supervisor->to_apply);
        return;
    }
    log_error("%s could not be applied, so Weir stops", supervisor->to_apply);
    supervisor->stopping = true;
    supervisor->exit_status = EXIT_FAILURE;
}

static void pass_on_hangup(struct supervisor *supervisor)
{
    VECTOR_EACH(child, &supervisor->children)
        if (child->pid)
            kill(child->pid, SIGHUP);
}

/* Waits for a signal or a notice, at most until `deadline`, and handles all that came. */
static void wait_for_news(struct supervisor *supervisor, int64_t deadline)
{
    struct pollfd sources[] = {{supervisor->signals, POLLIN}, {supervisor->notices, POLLIN}};
    int64_t left = deadline - clock_steady();
    poll(sources, ARRAY_LEN(sources), deadline == INT64_MAX ? -1 : (int)MAX(left, 0));

    for (struct signalfd_siginfo info; read(supervisor->signals, &info, sizeof info) > 0;) {
        supervisor->stopping |= info.ssi_signo == SIGINT || info.ssi_signo == SIGTERM;
        if (info.ssi_signo == SIGHUP)
            pass_on_hangup(supervisor);
    }
    read_notices(supervisor);
    int status;
    for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
        read_notices(supervisor); /* it may have been ready just before it died */
        struct child *child = find_child(supervisor, pid);
        if (child)
            handle_end(supervisor, child, status);
        else if (pid == supervisor->applier)
            handle_applied(supervisor, status);
    }
}

/* Returns when the next start is due. */
static int64_t start_those_due(struct supervisor *supervisor)
{
    int64_t next = INT64_MAX;
    VECTOR_EACH(child, &supervisor->children) {
        if (!child->pid && child->next_start <= clock_steady())
            child_start(child);
        if (!child->pid)
            next = MIN(next, child->next_start);
    }
    return next;
}

static void announce_when_ready(struct supervisor *supervisor)
{
    VECTOR_EACH(child, &supervisor->children)
        if (!child->ready)
            return;
    if (supervisor->announced)
        return;
    log_info("Weir " WEIR_VERSION " is running");
    supervisor->announced = true;
    if (supervisor->to_apply)
        supervisor->applier = child_apply(supervisor->config, supervisor->to_apply);
}

/* Returns whether any process of the daemon is left. Signal 0 only asks. */
static bool signal_daemon(struct supervisor *supervisor, const char *daemon, int number)
{
    bool any = false;
    VECTOR_EACH(child, &supervisor->children)
        if (child->pid && child->daemon == daemon)
            any |= kill(child->pid, number) == 0;
    return any;
}

static void stop_daemon(struct supervisor *supervisor, const char *daemon)
{
    signal_daemon(supervisor, daemon, SIGTERM);
    int64_t deadline = clock_steady() + STOP_DEADLINE_MS;
    while (signal_daemon(supervisor, daemon, 0) && clock_steady() < deadline)
        wait_for_news(supervisor, deadline);

    if (signal_daemon(supervisor, daemon, SIGKILL))
        log_warn("%s did not stop within %d s", daemon, STOP_DEADLINE_MS / 1000);
    while (signal_daemon(supervisor, daemon, 0))
        wait_for_news(supervisor, INT64_MAX);
}

int supervise(struct arena *arena, const char *config, int64_t workers, const char *to_apply)
{
    struct supervisor supervisor = {
        .signals = open_signals(), .notices = open_notices(), .config = config, .to_apply = to_apply};
    for (const struct daemon_row *row = daemons; row < daemons + ARRAY_LEN(daemons); row++) {
        struct child child = {.daemon = row->name,
                              .config = config,
                              .program = child_find_program(arena, row->name),
                              .sees_api_key = row->sees_api_key};
        for (int64_t i = 1; i <= (row->is_worker ? workers : 1); i++) {
            child.instance = row->is_worker ? arena_printf(arena, "%" PRId64, i) : NULL;
            VECTOR_ADD(&supervisor.children, child);
        }
    }

    while (!supervisor.stopping) {
        wait_for_news(&supervisor, start_those_due(&supervisor));
        announce_when_ready(&supervisor);
    }
    for (size_t i = 0; i < ARRAY_LEN(daemons); i++)
        stop_daemon(&supervisor, daemons[i].name);
    free(supervisor.children.items);
    return supervisor.exit_status;
}
