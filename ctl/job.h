/* job: one run of a command: its command line, its way to the API, and its outcome. */
#pragma once

#include <signal.h>

#include "ctl/command.h"
#include "ctl/rest.h"

struct job {
    struct arena arena;
    struct error err;
    bool is_misused; /* the error is in the command line */

    char **words;
    int word_count;
    /* An option that takes no value is "" once given. */
    const char *json, *tenant, *confirm, *all, *dry_run, *prune, *sql, *dialect, *topic, *payload, *count,
        *seconds;
    struct rest_options api;
    struct rest *rest;
};

int job_run(const struct command *command, int argc, char **argv); /* returns the exit status */
void job_print_options(const struct command *command);

bool job_misused(struct job *job, const char *format, ...) PRINTF(2); /* returns false */
MUST_USE bool job_call(struct job *job, const char *method, const char *path, struct value body,
                       struct value *answer);
MUST_USE bool job_get(struct job *job, const char *path, struct value *answer);

/* An option's value, from 1; `otherwise` if it is not given. */
MUST_USE bool job_number(struct job *job, const char *given, int64_t otherwise, int64_t *out);
/* "-" is standard input. */
MUST_USE bool job_read(struct job *job, const char *path, struct bytes *text);
MUST_USE bool job_read_json(struct job *job, const char *path, struct value *document);

const char *job_encode(struct job *job, struct bytes text); /* for a path or a query */
const char *job_with_query(struct job *job, const char *path, const char *name,
                           const char *text); /* NULL adds none */

/* From this call on, SIGINT, SIGTERM, SIGHUP and SIGPIPE only set the flag, so that the command can tidy up.
 */
void job_catch_interrupts(void);
extern volatile sig_atomic_t job_is_interrupted;
