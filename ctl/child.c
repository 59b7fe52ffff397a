#include "ctl/child.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/log.h"

enum {
    START_INTERVAL_MS = 100, /* so that a daemon that dies as soon as it is ready cannot spin */
    MAX_BACKOFF_MS = 5000,
};

const char *child_find_program(struct arena *arena, const char *daemon)
{
    char self[PATH_MAX] = "";
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0)
        log_fatal("cannot find this executable: %s", strerror(errno));
    const char *dir = dirname(self);
    const char *built = arena_printf(arena, "%s/../%s/%s", dir, daemon, daemon);
    const char *beside = arena_printf(arena, "%s/%s", dir, daemon);
    return access(beside, F_OK) != 0 && access(built, F_OK) == 0 ? built : beside;
}

bool child_check(struct arena *arena, const char *daemon, const char *config)
{
    const char *program = child_find_program(arena, daemon);
    pid_t pid = fork();
    if (pid == 0) {
        dup2(open("/dev/null", O_WRONLY | O_CLOEXEC), STDOUT_FILENO); /* its own "ok" */
        execl(program, daemon, "--check-config", config ? "--config" : NULL, config, NULL);
        log_fatal("cannot run %s: %s", program, strerror(errno));
    }
    int status;
    return pid > 0 && waitpid(pid, &status, 0) == pid && status == 0;
}

pid_t child_apply(const char *config, const char *file)
{
    pid_t pid = fork();
    if (pid > 0)
        return pid;
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        /* Without a file, the daemons have the defaults and not an installed Weir's settings. */
        execl("/proc/self/exe", "weir", "apply", "--config", config ?: "/dev/null", "--", file, NULL);
    }
    log_fatal("cannot apply %s: %s", file, strerror(errno));
}

static _Noreturn void become_daemon(const struct child *child, pid_t supervisor)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor)
        _exit(EXIT_FAILURE);
    setpgid(0, 0); /* Ctrl-C reaches the supervisor alone, which stops the daemons in order */

    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    if (!child->sees_api_key)
        unsetenv("WEIR_API_KEY");

    const char *argv[6] = {child->daemon}, **next = argv + 1;
    if (child->config) {
        *next++ = "--config";
        *next++ = child->config;
    }
    if (child->instance) {
        *next++ = "--name";
        *next++ = child->instance;
    }
    execv(child->program, (char *const *)argv);
    log_fatal("cannot run %s: %s", child->program, strerror(errno));
}

void child_start(struct child *child)
{
    pid_t supervisor = getpid(), pid = fork();
    if (pid == 0)
        become_daemon(child, supervisor);
    child->pid = pid;
    child->next_start = clock_steady() + START_INTERVAL_MS;
    if (pid < 0) {
        log_error("cannot start %s: %s", child->daemon, strerror(errno));
        child_ended(child);
    }
}

void child_became_ready(struct child *child)
{
    child->ready = child->was_ever_ready = true;
    child->backoff_ms = 0;
}

void child_report_end(const struct child *child, int wait_status)
{
    if (WIFSIGNALED(wait_status))
        log_error("%s (pid %d) was killed by signal %d (%s)", child->daemon, child->pid,
                  WTERMSIG(wait_status), strsignal(WTERMSIG(wait_status)));
    else
        log_error("%s (pid %d) exited with status %d", child->daemon, child->pid, WEXITSTATUS(wait_status));
}

void child_ended(struct child *child)
{
    if (!child->ready) {
        child->backoff_ms = MIN(MAX(child->backoff_ms * 2, START_INTERVAL_MS), MAX_BACKOFF_MS);
        child->next_start = clock_steady() + child->backoff_ms;
    }
    child->pid = 0;
    child->ready = false;
}
