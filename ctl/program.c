#include "ctl/program.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

pid_t program_start(const char *const *argv, int output)
{
    pid_t pid = fork();
    if (pid != 0)
        return pid;
    dup2(output, STDOUT_FILENO);
    execvp(argv[0], (char *const *)argv);
    fprintf(stderr, "weir: cannot run %s: %m\n", argv[0]);
    _exit(EXIT_FAILURE);
}

bool program_succeeds(pid_t pid)
{
    int status = -1;
    while (pid > 0 && waitpid(pid, &status, 0) < 0 && errno == EINTR)
        continue;
    return status == 0;
}
