/* program: another program, found by PATH. It shares standard input and standard error. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

pid_t program_start(const char *const *argv, int output); /* one that cannot be run says so, and fails */
bool program_succeeds(pid_t pid);                         /* waits for it */
