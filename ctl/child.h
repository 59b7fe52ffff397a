/* child: one daemon under `weir run`, across its restarts. */
#pragma once

#include <sys/types.h>

#include "common/arena.h"

struct child {
    const char *daemon;
    const char *instance; /* its --name, or NULL */
    const char *config;   /* its --config, or NULL */
    const char *program;
    bool sees_api_key;

    pid_t pid; /* 0 while it is not running */
    bool ready, was_ever_ready;
    int64_t next_start, backoff_ms; /* by the steady clock */
};

/* Beside this executable if it is there, else where the build tree has it. */
const char *child_find_program(struct arena *arena, const char *daemon);

/* Runs the daemon with --check-config, and lets it say what is wrong. */
bool child_check(struct arena *arena, const char *daemon, const char *config);

/* Starts `weir apply` in a process of its own, which is killed when this one ends. */
pid_t child_apply(const char *config, const char *file);

/* The process is killed when this one ends. If its program cannot be run, it says so and exits. */
void child_start(struct child *child);
void child_became_ready(struct child *child);
void child_report_end(const struct child *child, int wait_status);
void child_ended(struct child *child); /* sets the time of its next start */
